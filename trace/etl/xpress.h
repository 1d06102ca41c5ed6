// Expands the plain LZ77 form of Microsoft's Xpress compression (MS-XCA 2.4), as ETW buffers use.
#pragma once

#include "base/bytes.h"

/** Copies are wider than they need be, so this much must follow both the input and the output. */
#define XPRESS_SLACK 64

/** Fills `out` with the first `size` bytes of the stream. False if it is damaged or ends early. */
MUST_USE bool xpress_expand(struct bytes packed, uint8_t *out, size_t size);
