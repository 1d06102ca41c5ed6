cmake_minimum_required(VERSION 3.25)
project(symd VERSION 0.1.0 LANGUAGES C CXX)

option(SYMD_WERROR "Treat compiler warnings as errors" OFF)
option(SYMD_TESTS "Build the unit tests" OFF)
set(SYMD_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 SYMD_VERSION="${PROJECT_VERSION}")
add_compile_options(
  -Wall -Wextra -Wshadow -Wformat=2 -Wvla -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=
  "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>"
  $<$<BOOL:${SYMD_WERROR}>:-Werror>)
add_link_options(LINKER:--as-needed)
if(SYMD_SANITIZE)
  add_compile_options(-fsanitize=${SYMD_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -UNDEBUG)
  add_link_options(-fsanitize=${SYMD_SANITIZE})
endif()
include_directories(${PROJECT_SOURCE_DIR})

# The hot loops cross files and layers, a few instructions at a time.
if(NOT SYMD_SANITIZE AND NOT CMAKE_BUILD_TYPE STREQUAL Debug)
  add_compile_options(-flto=auto)
  add_link_options(-flto=auto)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

# Declares the current folder as a layer: a static library named layer_NAME.
# USES names the layers below it, PACKAGES pkg-config modules, and LIBRARIES anything else.
function(symd_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;USES;PACKAGES;LIBRARIES")
  add_library(layer_${name} STATIC ${ARG_SOURCES})
  list(TRANSFORM ARG_USES PREPEND layer_)
  target_link_libraries(layer_${name} PUBLIC ${ARG_USES} ${ARG_LIBRARIES})
  if(ARG_PACKAGES)
    pkg_check_modules(${name}_packages REQUIRED IMPORTED_TARGET GLOBAL ${ARG_PACKAGES})
    target_link_libraries(layer_${name} PUBLIC PkgConfig::${name}_packages)
  endif()
endfunction()

foreach(layer base index stacks pdb objfile cache wire symd client trace report cli)
  add_subdirectory(${layer})
endforeach()

if(SYMD_TESTS)
  enable_testing()
  add_subdirectory(tests/library)
  add_subdirectory(tests/unit)
endif()
