// LLVM's demanglers, which are C++. Each call returns a name to free(), or NULL if it cannot read
// it.
#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

char *llvm_name_from_msvc(const char *mangled, bool *is_data);
char *llvm_name_from_itanium(const char *mangled, bool *is_data);
char *llvm_name_from_rust(const char *mangled);

#ifdef __cplusplus
}
#endif
