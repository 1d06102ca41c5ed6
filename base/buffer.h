// A growing run of bytes, for building messages and text. A zeroed buffer is empty.
#pragma once

#include "base/bytes.h"
#include "base/vector.h"

struct buffer {
    uint8_t *data;
    size_t size, capacity;
};

void buffer_deinit(struct buffer *buffer);

/** Makes room for `extra` more bytes and returns where they start. The size stays as it is. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t extra)
{
    buffer->data = vector_with_room(buffer->data, 1, buffer->size + extra, &buffer->capacity);
    return buffer->data + buffer->size;
}

/** The same for libsymd, whose host must outlive a lack of memory. */
MUST_USE bool buffer_try_reserve(struct buffer *buffer, size_t extra);

static inline void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
    if (size == 0)
        return;
    memcpy(buffer_reserve(buffer, size), data, size);
    buffer->size += size;
}

static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

static inline void buffer_add_u8(struct buffer *buffer, uint8_t value)
{
    buffer_add(buffer, &value, sizeof(value));
}

static inline void buffer_add_u32(struct buffer *buffer, uint32_t value)
{
    buffer_add(buffer, &value, sizeof(value));
}

static inline void buffer_add_u64(struct buffer *buffer, uint64_t value)
{
    buffer_add(buffer, &value, sizeof(value));
}

/** Digits for bulk output, where printf would take most of the time. Hex starts with "0x". */
void buffer_add_decimal(struct buffer *buffer, uint64_t value);
void buffer_add_hex(struct buffer *buffer, uint64_t value);

PRINTF_LIKE(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);

/** Views of the contents, valid until the buffer next grows. The text is NUL-ended. */
const char *buffer_text(struct buffer *buffer);

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return (struct bytes){buffer->data, buffer->size};
}
