#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

void buffer_deinit(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

bool buffer_try_reserve(struct buffer *buffer, size_t extra)
{
    if (buffer->size + extra <= buffer->capacity)
        return true;
    size_t capacity = MAX(buffer->size + extra, buffer->capacity * 2);
    uint8_t *data = memory_try_resize(buffer->data, capacity, 1);
    if (data)
        *buffer = (struct buffer){data, buffer->size, capacity};
    return data != NULL;
}

static inline void add_digits(struct buffer *buffer, uint64_t value, unsigned base)
{
    size_t length = 1;
    for (uint64_t rest = value / base; rest != 0; rest /= base)
        length++;
    uint8_t *digits = buffer_reserve(buffer, length);
    buffer->size += length;
    for (; length > 0; value /= base)
        digits[--length] = (uint8_t)"0123456789abcdef"[value % base];
}

void buffer_add_decimal(struct buffer *buffer, uint64_t value)
{
    add_digits(buffer, value, 10);
}

void buffer_add_hex(struct buffer *buffer, uint64_t value)
{
    buffer_add_text(buffer, "0x");
    add_digits(buffer, value, 16);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    va_start(arguments, format);
    vsnprintf((char *)buffer_reserve(buffer, length + 1), length + 1, format, arguments);
    va_end(arguments);
    buffer->size += length;
}

const char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return (const char *)buffer->data;
}
