"""Small programs with the traits that make DWARF hard, compiled when a test needs them."""

from pathlib import Path

from support.elf import run

HEADER = """
static inline __attribute__((always_inline)) int inner(volatile int *value)
{
    return *value * 3;
}

static inline __attribute__((always_inline)) int outer(volatile int *value)
{
    *value += inner(value);
    return *value;
}
"""

C_SOURCE = """#include "sample.h"
volatile int counter;
__attribute__((cold, noinline)) void complain(int code) { counter = code; }

__attribute__((noinline)) int work(int limit)
{
    for (int i = 0; i < limit; i++) {
        if (outer(&counter) == 77) {
            complain(i);
            complain(outer(&counter));
        }
    }
    return counter;
}

#define TEN(x) x x x x x x x x x x
void dropped(void) { TEN(TEN(TEN(counter += 5;))) }

int main(void) { return work(counter); }
"""

CPP_SOURCE = """#include "sample.h"
#define KEPT __attribute__((noinline))
#define INLINED inline __attribute__((always_inline))
volatile int counter;

namespace render {
namespace {
struct Cache {
    INLINED void touch() { counter += 2; }
    KEPT void flush() { counter = 9; }
};
}

static INLINED void prepare() { counter += 4; }
extern "C" INLINED void plain_c() { counter += 6; }

template <typename T> struct Mesh {
    T size;
    KEPT Mesh() : size(counter) {}
    INLINED T area() const { return size * outer(&counter); }
    KEPT T draw(int times);
};

template <typename T> T Mesh<T>::draw(int times)
{
    Cache cache;
    cache.touch();
    cache.flush();
    prepare();
    plain_c();
    return area() + times;
}
}

int main()
{
    auto later = [](int step) KEPT { return outer(&counter) + step; };
    return render::Mesh<unsigned long>().draw(later(counter));
}
"""

RUST_SOURCE = """
mod physics {
    pub struct Body(pub u64);
    impl Body {
        #[inline(always)]
        fn mass(&self) -> u64 { unsafe { std::ptr::read_volatile(&self.0) * 3 } }
        #[inline(never)]
        pub fn step(&self) -> u64 { self.mass() + 1 }
    }
}
fn main() { std::process::exit(physics::Body(std::env::args().count() as u64).step() as i32) }
"""


def build(folder: Path, compiler: str, *flags: str, name: str = "app") -> Path:
    """Compiles the C sample or, with a C++ compiler, the C++ one. Unused code is dropped."""
    source, text = ("sample.cpp", CPP_SOURCE) if "++" in compiler else ("sample.c", C_SOURCE)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "sample.h").write_text(HEADER)
    (folder / source).write_text(text)
    usual = ["-O2", "-g", "-ffunction-sections", "-Wl,--gc-sections,--build-id"]
    run(compiler, *usual, *flags, source, "-o", name, cwd=folder)
    return folder / name


def split(program: Path, debug_file: Path, link: bool = True) -> None:
    """Moves the DWARF and .symtab of `program` to `debug_file`, as a packager would."""
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug_file)
    run("objcopy", "--strip-all", *([f"--add-gnu-debuglink={debug_file}"] if link else []), program)
