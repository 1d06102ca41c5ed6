# shellcheck shell=bash
# Sourced by every script: moves to the project's root and installs what is missing.

# shellcheck disable=SC2034 # The scripts that source this file use these.
{
  caller_folder=$PWD
  python=/usr/bin/python3 # Debian's, which sees Debian's modules.
  build_packages=(
    cmake ninja-build make pkg-config gcc g++ libc6-dev ca-certificates
    libcurl4-openssl-dev libevent-dev libinih-dev libisal-dev liblmdb-dev libunistring-dev
    libdwarf-dev libelf-dev libmspack-dev libxxhash-dev libyajl-dev libzip-dev libzstd-dev llvm-19-dev
  )
  sample_packages=(python3 clang-19 lld-19)
}
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit 1

# Installs those of the named Debian packages that are missing.
need_packages() {
  local package missing=() as_root=()
  if ! command -v dpkg-query >/dev/null; then
    echo "Not Debian, so nothing is installed. These packages, or their like, are needed: $*" >&2
    return
  fi
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing Debian packages${as_root[*]:+ through sudo}: ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Puts a program from conda-forge on PATH: need_conda_tool PROGRAM PACKAGE=VERSION.
# Where it cannot be had this says so and returns 1, but in CI it ends the script.
need_conda_tool() {
  local program=$1 package=$2 prefix=$PWD/build/tools/$1
  if [[ ! -x $prefix/bin/$program ]] && command -v micromamba >/dev/null; then
    echo "Installing $package from conda-forge into build/tools" >&2
    micromamba create -q -y -p "$prefix" -c conda-forge "$package" >&2 || true
  fi
  if [[ -x $prefix/bin/$program ]]; then
    mkdir -p build/tools/bin
    ln -sf "$prefix/bin/$program" build/tools/bin/
    PATH=$PWD/build/tools/bin:$PATH
  fi
  command -v "$program" >/dev/null && return
  echo "SKIPPED: all that needs $program. Install it, or micromamba to fetch it." >&2
  [[ -z ${CI:-} ]] || exit 1
  return 1
}

# Configures and builds one tree: build_tree FOLDER [CMAKE_OPTION...].
build_tree() {
  local folder=$1
  shift
  cmake -S . -B "$folder" -G Ninja --log-level=WARNING "$@" >/dev/null
  cmake --build "$folder" >&2
}
