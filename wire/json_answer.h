// One address's answer as a JSON object, the same from `symd resolve` and POST /v1/resolve.
//
// Call begin, frame for each frame from the innermost, alias for each alias, and end. There are
// millions of these, so they go straight to the buffer. All text must be clean.
#pragma once

#include "base/buffer.h"

struct wire_json_answer {
    uint64_t address;
    const char *bad_text; // What stood in place of an address, or NULL.
    const char *quality;
    bool has_offset;
    uint32_t offset;
};

void wire_json_answer_begin(struct buffer *out, const struct wire_json_answer *answer);

/** An empty file and line 0 are written as null. */
void wire_json_answer_frame(struct buffer *out, size_t depth, struct bytes function,
                            struct bytes file, uint32_t line);

/** Comes between the frames and the aliases, whether or not there are any. */
void wire_json_answer_begin_aliases(struct buffer *out);
void wire_json_answer_alias(struct buffer *out, struct bytes function);
void wire_json_answer_end(struct buffer *out);
