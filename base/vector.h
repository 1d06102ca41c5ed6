// Growable typed arrays. A zeroed vector is empty. Growth moves the items, so keep indexes, not
// pointers. The macros evaluate their vector argument more than once.
#pragma once

#include "base/memory.h"

#include <string.h>

#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count, capacity;                                                                    \
    }

static inline RETURNS_NONNULL void *vector_with_room(void *items, size_t item_size, size_t wanted,
                                                     size_t *capacity)
{
    if (UNLIKELY(wanted > *capacity || !items)) {
        *capacity = MAX(MAX(wanted, *capacity * 2), 8);
        return memory_resize(items, *capacity, item_size);
    }
    return items;
}

/** Makes room for `extra` more items. */
#define VECTOR_RESERVE(v, extra)                                                                   \
    ((v)->items =                                                                                  \
         vector_with_room((v)->items, sizeof(*(v)->items), (v)->count + (extra), &(v)->capacity))

/** Appends a value, which may be a compound literal. */
#define VECTOR_PUSH(v, ...)                                                                        \
    do {                                                                                           \
        __typeof__(*(v)->items) vector_pushed = (__VA_ARGS__);                                     \
        VECTOR_RESERVE(v, 1);                                                                      \
        (v)->items[(v)->count++] = vector_pushed;                                                  \
    } while (0)

/** Appends zeroed items until there are at least `wanted`. */
#define VECTOR_PAD_TO(v, wanted)                                                                   \
    do {                                                                                           \
        size_t vector_wanted = (wanted);                                                           \
        if (vector_wanted > (v)->count) {                                                          \
            VECTOR_RESERVE(v, vector_wanted - (v)->count);                                         \
            memset((v)->items + (v)->count, 0,                                                     \
                   (vector_wanted - (v)->count) * sizeof(*(v)->items));                            \
            (v)->count = vector_wanted;                                                            \
        }                                                                                          \
    } while (0)

/** Inserts a value at `place` in a list of at most `limit`, from which the last may drop out. */
#define VECTOR_INSERT_WITHIN(v, place, value, limit)                                               \
    do {                                                                                           \
        if ((place) < (limit)) {                                                                   \
            VECTOR_PAD_TO(v, MIN((v)->count + 1, (limit)));                                        \
            memmove((v)->items + (place) + 1, (v)->items + (place),                                \
                    ((v)->count - 1 - (place)) * sizeof(*(v)->items));                             \
            (v)->items[place] = (value);                                                           \
        }                                                                                          \
    } while (0)

/** Loops with `item` pointing at each item in turn. The body must not grow the vector. */
#define VECTOR_FOR(item, v)                                                                        \
    for (__typeof__((v)->items[0]) *(item) = (v)->items;                                           \
         (item) && (item) != (v)->items + (v)->count; (item)++)

#define VECTOR_SORT(v, compare)                                                                    \
    ((v)->count > 1 ? qsort((v)->items, (v)->count, sizeof(*(v)->items), (compare)) : (void)0)

#define VECTOR_FREE(v) (free((v)->items), (v)->items = NULL, (v)->count = (v)->capacity = 0)

/** Marks a vector variable that is freed at the end of its scope. */
#define AUTO_VECTOR SCOPED(memory_release)
