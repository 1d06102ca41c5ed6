#include "cli/resolve_format.h"

#include "base/text.h"
#include "wire/json_answer.h"

static void add_address(struct buffer *out, const struct resolved_address *resolved)
{
    // Text that is no address is not echoed, since a spreadsheet might run it.
    if (resolved->bad_text)
        buffer_add_u8(out, '?');
    else
        buffer_add_hex(out, resolved->address);
}

static size_t depth_of(const struct symd_frame *frame)
{
    size_t depth = 0;
    for (; frame->caller; frame = frame->caller)
        depth++;
    return depth;
}

void resolve_format_text(struct buffer *out, const struct resolved_address *resolved)
{
    if (!resolved->answer) {
        add_address(out, resolved);
        buffer_printf(out, "  ?  [%s]\n", resolved->quality);
        return;
    }
    for (const struct symd_frame *frame = resolved->answer->frame; frame; frame = frame->caller) {
        add_address(out, resolved);
        buffer_add_text(out, "  ");
        buffer_add(out, frame->function, frame->function_length);
        if (!frame->caller) {
            buffer_add_u8(out, '+');
            buffer_add_hex(out, resolved->answer->offset);
        }
        if (frame->file_length > 0) {
            buffer_add_text(out, "  ");
            buffer_add(out, frame->file, frame->file_length);
            buffer_add_u8(out, ':');
            buffer_add_decimal(out, frame->line);
        }
        if (frame->caller) {
            buffer_add_text(out, "  [inlined]");
        } else if (resolved->answer->quality != SYMD_QUALITY_LINES) {
            buffer_add_text(out, "  [");
            buffer_add_text(out, resolved->quality);
            buffer_add_u8(out, ']');
        }
        buffer_add_u8(out, '\n');
    }
}

static inline void add_cell(struct buffer *out, const char *text, size_t length)
{
    buffer_add_u8(out, '\t');
    // MSVC's own names may start with `@`, as in "@ILT+5", and get the same guard.
    if (UNLIKELY(text_starts_formula(*text)))
        buffer_add_u8(out, '\'');
    buffer_add(out, text, length);
    buffer_add_u8(out, '\t');
}

void resolve_format_tsv(struct buffer *out, const struct resolved_address *resolved)
{
    if (!resolved->answer) {
        add_address(out, resolved);
        buffer_add_text(out, "\t0\t\t\t\t\t");
        buffer_add_text(out, resolved->quality);
        buffer_add_u8(out, '\n');
        return;
    }
    const struct symd_frame *frame = resolved->answer->frame;
    for (size_t depth = depth_of(frame); frame; frame = frame->caller, depth--) {
        add_address(out, resolved);
        buffer_add_u8(out, '\t');
        buffer_add_decimal(out, depth);
        add_cell(out, frame->function, frame->function_length);
        buffer_add_hex(out, resolved->answer->offset);
        add_cell(out, frame->file, frame->file_length);
        if (frame->line != 0)
            buffer_add_decimal(out, frame->line);
        buffer_add_u8(out, '\t');
        buffer_add_text(out, resolved->quality);
        buffer_add_u8(out, '\n');
    }
}

void resolve_format_json(struct buffer *out, const struct resolved_address *resolved)
{
    const struct symd_answer *answer = resolved->answer;
    wire_json_answer_begin(out, &(struct wire_json_answer){resolved->address, resolved->bad_text,
                                                           resolved->quality, answer != NULL,
                                                           answer ? answer->offset : 0});
    const struct symd_frame *frame = answer ? answer->frame : NULL;
    for (size_t depth = frame ? depth_of(frame) : 0; frame; frame = frame->caller, depth--)
        wire_json_answer_frame(out, depth, bytes_of(frame->function), bytes_of(frame->file),
                               frame->line);
    wire_json_answer_begin_aliases(out);
    for (const char *const *alias = answer ? answer->aliases : NULL; alias && *alias; alias++)
        wire_json_answer_alias(out, bytes_of(*alias));
    wire_json_answer_end(out);
    buffer_add_u8(out, '\n');
}
