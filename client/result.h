// Builds the result of a call from the daemon's replies.
#pragma once

#include "client/symd.h"
#include "wire/reply.h"

struct symd_result *result_create(size_t module_count);

/** Keeps a reply's body, into which the frames will point, and leaves `body` empty. */
void result_keep_body(struct symd_result *result, struct buffer *body);

/** `symbols` must be from a body that the result keeps. */
void result_set(struct symd_result *result, size_t nth, const struct wire_symbols *symbols,
                const struct wire_trail *trail);

PRINTF_LIKE(4, 5)
void result_set_failed(struct symd_result *result, size_t nth, enum symd_status status,
                       const char *format, ...);
