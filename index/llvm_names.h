// LLVM's demanglers, which are C++.
#pragma once

#include <stdbool.h>

struct llvm_name {
    char *text; // To free(). NULL for data, and for a name that cannot be read.
    bool is_data, is_thunk;
};

#ifdef __cplusplus
extern "C" {
#endif

struct llvm_name llvm_name_from_msvc(const char *mangled);
struct llvm_name llvm_name_from_itanium(const char *mangled);
struct llvm_name llvm_name_from_rust(const char *mangled);

#ifdef __cplusplus
}
#endif
