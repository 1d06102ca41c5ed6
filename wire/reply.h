// The reply to POST /v1/resolve: for each module its status and flat tables of answers.
//
// Frames, strings and alias lists are numbered within their module, from 1; 0 is none.
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "index/outcome.h"

/** What a pending module is waiting for. */
enum wire_stage {
    STAGE_SEARCHING,
    STAGE_DOWNLOADING,
    STAGE_INDEXING,
    WIRE_STAGE_COUNT,
};

struct wire_answer {
    uint32_t frame; // The innermost.
    uint32_t offset;
    uint32_t aliases; // Where a list of strings starts in the aliases; a 0 ends it.
    uint32_t quality;
};

struct wire_frame {
    uint32_t function, file, line;
    uint32_t caller; // Always a lower number.
};

struct wire_symbols {
    enum symbol_status status;
    enum symbol_status shortfall; // Of a module that is found: why only its image was.
    enum wire_stage stage;
    uint64_t bytes_received, bytes_expected;
    const char *detail;
    const char *inferred_key; // Or NULL. The binary form has it in the trail.

    const struct wire_answer *answers;
    const struct wire_frame *frames;
    const uint32_t *aliases;
    const uint32_t *string_ends; // In the text, just past each string's NUL.
    const char *text;
    size_t answer_count, frame_count, alias_count, string_count, text_size;
};

struct wire_visit {
    const char *source;
    enum symbol_status status;
    bool is_remembered;
};

/** How one module's search went, for a request that wants trails. */
struct wire_trail {
    const struct wire_visit *visits;
    const char *const *pinned;
    size_t visit_count, pinned_count;
    const char *inferred_key;
};

struct wire_reply {
    const char **warnings;
    size_t warning_count;
    struct wire_symbols *modules;
    struct wire_trail *trails; // One for each module, and empty if none were sent.
    size_t module_count;
};

/** Starts a reply in an empty buffer. Then add each module, and then any trails. */
void wire_reply_begin(struct buffer *out, const char *const *warnings, size_t warning_count,
                      size_t module_count);
void wire_reply_add(struct buffer *out, const struct wire_symbols *symbols);
void wire_reply_add_trail(struct buffer *out, const struct wire_trail *trail);

/**
 * Checks every number in the reply, so that its reader need not.
 *
 * The reply borrows from the arena and from `body`, which must be aligned as by malloc().
 */
MUST_USE enum status wire_reply_decode(struct bytes body, struct arena *arena, struct error *err,
                                       struct wire_reply *reply);

/**
 * For a reader that takes the answers in order: call it before each. Frames and strings lie far
 * apart, so it loads those of the next few answers side by side.
 */
void wire_symbols_read_ahead(const struct wire_symbols *symbols, size_t nth);

/** A NUL follows the bytes. */
static inline struct bytes wire_string(const struct wire_symbols *symbols, uint32_t string)
{
    if (string == 0)
        return bytes_of("");
    uint32_t start = string == 1 ? 0 : symbols->string_ends[string - 2];
    return (struct bytes){(const uint8_t *)symbols->text + start,
                          symbols->string_ends[string - 1] - start - 1};
}
