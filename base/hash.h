// Fast, non-cryptographic hashes for tables and cache keys.
#pragma once

#include "base/bytes.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static inline uint64_t hash_bytes(struct bytes bytes)
{
    return XXH3_64bits(bytes.data ? bytes.data : (const uint8_t *)"", bytes.size);
}
