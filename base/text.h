// Text that came from outside: decoding it, and making it safe to show.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/** Without the ASCII white space at either end. */
struct bytes text_trim(struct bytes text);

/** Drops the mark that Windows editors put at the start of a file. Refuses that of UTF-16. */
MUST_USE enum status text_skip_byte_order_mark(struct bytes *start, struct error *err);

/** These two ignore the case of ASCII letters. */
bool text_equal_any_case(struct bytes text, const char *other);
bool text_ends_with_any_case(struct bytes text, const char *suffix);

/** What follows the last `/` or `\`. */
struct bytes text_base_name(struct bytes path);

/** Reads a number that fills `text`. Hex may start with "0x". */
MUST_USE bool text_parse_decimal(struct bytes text, uint64_t *value);
MUST_USE bool text_parse_hex(struct bytes text, uint64_t *value);

/** Appends UTF-16LE as UTF-8. A lone surrogate becomes U+FFFD. */
void text_add_utf16(struct buffer *out, struct bytes utf16);

/** Appends `text` with its ASCII letters in lower case. */
void text_add_lower(struct buffer *out, struct bytes text);

/**
 * Appends `text` as valid UTF-8 that can sit in one field of one line: bad bytes, control
 * characters (tabs and newlines too) and direction overrides become U+FFFD.
 */
void text_add_clean(struct buffer *out, struct bytes text);

/** Whether a spreadsheet takes a cell that starts so for a formula. An apostrophe keeps it text. */
static inline bool text_starts_formula(char first)
{
    return first == '=' || first == '+' || first == '-' || first == '@';
}

/** Appends a number of bytes, such as "1.5 MiB". */
void text_add_size(struct buffer *out, uint64_t size);

/** The columns that clean text takes on a terminal. */
size_t text_width(struct bytes text);

/** The longest start of clean text that fits `columns`. */
struct bytes text_fit(struct bytes text, size_t columns);
