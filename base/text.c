#include "base/text.h"

#include <ctype.h>
#include <strings.h>
#include <unictype.h>
#include <unistr.h>
#include <uniwidth.h>

#define REPLACEMENT_CHARACTER 0xfffd
#define LONGEST_UTF8 4

struct bytes text_trim(struct bytes text)
{
    while (text.size > 0 && isspace(text.data[text.size - 1]))
        text.size--;
    while (text.size > 0 && isspace(text.data[0]))
        text = (struct bytes){text.data + 1, text.size - 1};
    return text;
}

enum status text_skip_byte_order_mark(struct bytes *start, struct error *err)
{
    if (bytes_start_with(*start, bytes_of("\xff\xfe")) ||
        bytes_start_with(*start, bytes_of("\xfe\xff")))
        return FAIL(err, STATUS_MALFORMED, "the text is UTF-16; save it as UTF-8");
    if (bytes_start_with(*start, bytes_of("\xef\xbb\xbf")))
        *start = (struct bytes){start->data + 3, start->size - 3};
    return STATUS_OK;
}

bool text_equal_any_case(struct bytes text, const char *other)
{
    return text.size == strlen(other) && text_ends_with_any_case(text, other);
}

bool text_ends_with_any_case(struct bytes text, const char *suffix)
{
    size_t length = strlen(suffix);
    if (length == 0 || length > text.size)
        return length == 0;
    return strncasecmp((const char *)text.data + text.size - length, suffix, length) == 0;
}

struct bytes text_base_name(struct bytes path)
{
    for (size_t at = path.size; at > 0; at--) {
        if (path.data[at - 1] == '/' || path.data[at - 1] == '\\')
            return (struct bytes){path.data + at, path.size - at};
    }
    return path;
}

static inline bool parse_digits(struct bytes text, unsigned base, uint64_t *value)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned decimal = text.data[i] - (unsigned)'0';
        unsigned letter = (text.data[i] | 0x20U) - 'a';
        unsigned digit = decimal < 10 ? decimal : letter < 6 ? letter + 10 : base;
        if (digit >= base || __builtin_mul_overflow(sum, base, &sum) ||
            __builtin_add_overflow(sum, digit, &sum))
            return false;
    }
    *value = sum;
    return text.size > 0;
}

bool text_parse_decimal(struct bytes text, uint64_t *value)
{
    return parse_digits(text, 10, value);
}

bool text_parse_hex(struct bytes text, uint64_t *value)
{
    if (text.size > 2 && text.data[0] == '0' && (text.data[1] | 0x20) == 'x')
        text = (struct bytes){text.data + 2, text.size - 2};
    return parse_digits(text, 16, value);
}

static void add_character(struct buffer *out, ucs4_t character)
{
    out->size += (size_t)u8_uctomb(buffer_reserve(out, LONGEST_UTF8), character, LONGEST_UTF8);
}

void text_add_utf16(struct buffer *out, struct bytes utf16)
{
    for (size_t at = 0; at + 2 <= utf16.size;) {
        // The library needs aligned units, and packed records do not give them.
        size_t count = at + 4 <= utf16.size ? 2 : 1;
        uint16_t units[2] = {load_u16(utf16.data + at), load_u16(utf16.data + at + count * 2 - 2)};
        ucs4_t character;
        at += 2 * (size_t)u16_mbtouc(&character, units, count);
        add_character(out, character);
    }
}

void text_add_lower(struct buffer *out, struct bytes text)
{
    uint8_t *lower = buffer_reserve(out, text.size);
    for (size_t i = 0; i < text.size; i++)
        lower[i] = (uint8_t)tolower(text.data[i]);
    out->size += text.size;
}

// No early exit, so that a loop of fixed length is vectorised.
static inline bool has_other_than_ascii(const uint8_t *data, size_t size)
{
    uint8_t other = 0;
    for (size_t i = 0; i < size; i++)
        other |= (uint8_t)(data[i] - ' ') > '~' - ' ';
    return other;
}

static bool is_plain_ascii(struct bytes text)
{
    enum {
        BLOCK = 16
    };
    if (text.size < BLOCK)
        return !has_other_than_ascii(text.data, text.size);
    bool other = has_other_than_ascii(text.data + text.size - BLOCK, BLOCK);
    for (size_t at = 0; at + BLOCK < text.size; at += BLOCK)
        other |= has_other_than_ascii(text.data + at, BLOCK);
    return !other;
}

void text_add_clean(struct buffer *out, struct bytes text)
{
    if (is_plain_ascii(text)) {
        buffer_add(out, text.data, text.size);
        return;
    }
    for (size_t at = 0; at < text.size;) {
        ucs4_t character;
        at += (size_t)u8_mbtouc(&character, text.data + at, text.size - at);
        bool unsafe = uc_is_cntrl(character) || uc_is_property_bidi_control(character);
        add_character(out, unsafe ? REPLACEMENT_CHARACTER : character);
    }
}

size_t text_width(struct bytes text)
{
    return text.size == 0 ? 0 : (size_t)u8_width(text.data, text.size, "UTF-8");
}

struct bytes text_fit(struct bytes text, size_t columns)
{
    size_t at = 0;
    while (at < text.size) {
        ucs4_t character;
        size_t length = (size_t)u8_mbtouc(&character, text.data + at, text.size - at);
        size_t width = text_width((struct bytes){text.data + at, length});
        if (width > columns)
            break;
        columns -= width;
        at += length;
    }
    return (struct bytes){text.data, at};
}

void text_add_size(struct buffer *out, uint64_t size)
{
    if (size < MIB)
        buffer_printf(out, "%.0f KiB", (double)size / (double)KIB);
    else if (size < GIB)
        buffer_printf(out, "%.1f MiB", (double)size / (double)MIB);
    else
        buffer_printf(out, "%.1f GiB", (double)size / (double)GIB);
}
