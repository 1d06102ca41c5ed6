set(llvm_root /usr/lib/llvm-19)
find_library(LLVM_DEMANGLE_LIBRARY libLLVMDemangle.a HINTS ${llvm_root}/lib REQUIRED)
find_path(LLVM_INCLUDE_DIRECTORY llvm/Demangle/Demangle.h HINTS ${llvm_root}/include REQUIRED)

symd_layer(index
  SOURCES
    builder.c
    demangle.c
    identity.c
    index.c
    layout.c
    llvm_names.cpp
    outcome.c
    placement.c
    processes.c
    spelling.c
    symbols.c
    unit.c
    unwind.c
    writer.c
  USES base
  LIBRARIES ${LLVM_DEMANGLE_LIBRARY})
target_include_directories(layer_index SYSTEM PRIVATE ${LLVM_INCLUDE_DIRECTORY})
# LLVM is built without these, and loading the shared libstdc++ would slow every start.
target_compile_options(layer_index PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-fno-rtti;-fno-exceptions>")
target_link_options(layer_index INTERFACE -static-libstdc++ -static-libgcc)
