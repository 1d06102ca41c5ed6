// The pieces that requests and replies share. docs/http.md describes the format.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"

#define WIRE_VERSION 1

static inline void wire_add_header(struct buffer *out, const char *magic)
{
    buffer_add_text(out, magic);
    buffer_add_u32(out, WIRE_VERSION);
}

static inline MUST_USE enum status wire_take_header_up_to(struct cursor *in, const char *magic,
                                                          uint32_t newest, struct error *err)
{
    bool has_magic = bytes_equal(cursor_bytes(in, 4), bytes_of(magic));
    uint32_t version = cursor_u32(in);
    if (!has_magic || in->overrun)
        return FAIL(err, STATUS_MALFORMED, "the body is not a symd batch that starts with %s",
                    magic);
    if (version < WIRE_VERSION || version > newest)
        return FAIL(err, STATUS_UNSUPPORTED, "the batch has format version %u, not %u", version,
                    newest);
    return STATUS_OK;
}

static inline MUST_USE enum status wire_take_header(struct cursor *in, const char *magic,
                                                    struct error *err)
{
    return wire_take_header_up_to(in, magic, WIRE_VERSION, err);
}

static inline MUST_USE enum status wire_take_end(const struct cursor *in, struct error *err)
{
    if (in->overrun || cursor_left(in) > 0)
        return FAIL(err, STATUS_MALFORMED, "the batch is cut short or has bytes left over");
    return STATUS_OK;
}

/** NULL is sent as empty text. */
static inline void wire_add_text(struct buffer *out, const char *text)
{
    buffer_add_text(out, text ? text : "");
    buffer_add_u8(out, 0);
}

static inline const char *wire_take_text(struct cursor *in)
{
    struct bytes text = cursor_string(in);
    return in->overrun ? "" : (const char *)text.data;
}

/** A count, zeros up to a multiple of 8 bytes from the body's start, then the items. */
static inline void wire_add_array(struct buffer *out, const void *items, size_t count, size_t size)
{
    buffer_add_u32(out, (uint32_t)count);
    buffer_add(out, (uint8_t[8]){0}, -out->size % 8);
    buffer_add(out, items, count * size);
}

/** Borrows the items in place, so the body must start at a multiple of 8. */
static inline const void *wire_take_array(struct cursor *in, size_t size, size_t *count)
{
    uint64_t claimed = cursor_u32(in);
    cursor_skip(in, -(uintptr_t)in->pos % 8);
    struct bytes items = cursor_bytes(in, claimed * size);
    *count = items.size / size;
    return in->overrun ? NULL : items.data;
}

/** A count of records, each of which takes at least `least_size` of the bytes that are left. */
static inline size_t wire_take_count(struct cursor *in, size_t least_size)
{
    size_t count = cursor_u32(in);
    if (count <= cursor_left(in) / least_size)
        return count;
    cursor_fail(in);
    return 0;
}
