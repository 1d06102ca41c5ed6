// The JSON replies of POST /v1/resolve and /v1/fold: begin, add each module, and end.
#pragma once

#include "base/json.h"
#include "wire/json_request.h"
#include "wire/reply.h"

/** JSON repeats each name wherever it occurs, so a reply can be far larger than its request. */
#define WIRE_JSON_REPLY_LIMIT (2 * GIB)

struct wire_json_reply {
    const struct wire_json_request *request;
    struct buffer *out;
    struct json_writer *writer;
    size_t module_count, address_count, bad_address_count; // Those written so far.
};

void wire_json_reply_begin(struct wire_json_reply *reply, const struct wire_json_request *request,
                           struct buffer *out);
void wire_json_reply_deinit(struct wire_json_reply *reply);

MUST_USE enum status wire_json_reply_add(struct wire_json_reply *reply,
                                         const struct wire_symbols *symbols, struct error *err);

/** `folded` is NULL for /v1/resolve. */
MUST_USE enum status wire_json_reply_end(struct wire_json_reply *reply,
                                         const struct wire_folded *folded, struct error *err);

/** Appends the whole body of a refusal. */
void wire_json_add_error(struct buffer *out, const char *message);
