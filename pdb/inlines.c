#include "pdb/inlines.h"

#include "base/cursor.h"

enum opcode {
    OP_END,
    OP_SET_OFFSET,
    OP_SET_PIECE,
    OP_STEP_CODE,
    OP_SET_LENGTH,
    OP_SET_FILE,
    OP_STEP_LINE,
    OP_STEP_CODE_AND_LINE = 11,
    OP_LENGTH_AND_STEP_CODE,
    OP_LAST, // The others are about columns and statements, and have one operand.
};

struct decoder {
    struct lines *lines;
    uint32_t call;
    struct extent piece;
    uint32_t offset, file_id, line;
    bool knows_lines;

    // The range that has begun, if any.
    bool is_open;
    uint32_t open_offset;
    struct index_position position;
};

/** One, two or four bytes, high byte first. The top bits of the first give the length. */
static inline uint32_t read_operand(struct cursor *c)
{
    uint32_t first = cursor_u8(c);
    if (first < 0x80)
        return first;
    uint32_t value = (first & 0x3f) << 8 | cursor_u8(c);
    if (first < 0xc0)
        return value;
    if (first >= 0xe0)
        cursor_fail(c);
    return value << 16 | __builtin_bswap16(cursor_u16(c));
}

/** The sign is in the lowest bit. */
static uint32_t as_signed(uint32_t operand)
{
    return operand & 1 ? -(operand >> 1) : operand >> 1;
}

static void end_range(struct decoder *decoder, uint32_t end)
{
    end = MIN(end, decoder->piece.size);
    if (decoder->is_open && end > decoder->open_offset)
        index_unit_add_range(decoder->lines->unit, decoder->call,
                             decoder->piece.address + decoder->open_offset,
                             end - decoder->open_offset, decoder->position);
    decoder->is_open = false;
}

/** Moves on and begins a range there. One that was given no length ends at the same place. */
static inline enum status step_code(struct decoder *decoder, uint32_t step, struct error *err)
{
    decoder->offset += step;
    end_range(decoder, decoder->offset);
    decoder->is_open = true;
    decoder->open_offset = decoder->offset;
    return lines_position(decoder->lines, decoder->file_id,
                          decoder->knows_lines ? decoder->line : 0, err, &decoder->position);
}

enum status inlines_add_ranges(struct lines *lines, uint32_t call, struct inlinee start,
                               struct bytes annotations, const struct extent *pieces,
                               size_t piece_count, struct error *err)
{
    struct decoder decoder = {
        .lines = lines,
        .call = call,
        .piece = pieces[0],
        .file_id = start.file_id,
        .line = start.line,
        .knows_lines = start.line != 0,
    };
    struct cursor c = cursor_over(annotations);
    for (uint32_t opcode; cursor_left(&c) > 0 && (opcode = read_operand(&c)) != OP_END;) {
        uint32_t operand = read_operand(&c);
        switch (opcode) {
        case OP_SET_OFFSET:
            decoder.offset = operand;
            break;
        case OP_SET_PIECE:
            end_range(&decoder, decoder.piece.size);
            decoder.piece = operand < piece_count ? pieces[operand] : (struct extent){0};
            decoder.offset = 0;
            break;
        case OP_STEP_CODE:
            TRY(step_code(&decoder, operand, err));
            break;
        case OP_SET_LENGTH:
            decoder.offset += operand;
            end_range(&decoder, decoder.offset);
            break;
        case OP_SET_FILE:
            decoder.file_id = operand;
            break;
        case OP_STEP_LINE:
            decoder.line += as_signed(operand);
            break;
        case OP_STEP_CODE_AND_LINE:
            decoder.line += as_signed(operand >> 4);
            TRY(step_code(&decoder, operand & 0xf, err));
            break;
        case OP_LENGTH_AND_STEP_CODE:
            TRY(step_code(&decoder, read_operand(&c), err));
            end_range(&decoder, decoder.offset + operand);
            break;
        default:
            if (opcode > OP_LAST)
                cursor_fail(&c);
        }
    }
    if (c.overrun)
        return PDB_DAMAGED(err, "the ranges of an inlined call cannot be read");
    return STATUS_OK;
}
