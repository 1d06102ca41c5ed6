// Binary search that says where a key belongs, which bsearch() does not.
#pragma once

#include "base/macros.h"

/** The lowest `index` below `count` for which `condition` holds, or `count`. It must hold from
 * there on. */
#define SEARCH_FIRST(index, count, condition)                                                      \
    ({                                                                                             \
        size_t search_low = 0, search_high = (count);                                              \
        while (search_low < search_high) {                                                         \
            size_t index = search_low + (search_high - search_low) /                               \
                                            2; /* NOLINT(bugprone-macro-parentheses) */            \
            if (condition)                                                                         \
                search_high = (index);                                                             \
            else                                                                                   \
                search_low = (index) + 1;                                                          \
        }                                                                                          \
        search_low;                                                                                \
    })
