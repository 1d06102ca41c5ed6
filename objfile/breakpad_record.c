#include "objfile/breakpad_record.h"

#include "base/text.h"

#include <ctype.h>

static const char *const keywords[] = {
    [BREAKPAD_MODULE] = "MODULE", [BREAKPAD_FILE] = "FILE",     [BREAKPAD_ORIGIN] = "INLINE_ORIGIN",
    [BREAKPAD_FUNC] = "FUNC",     [BREAKPAD_INLINE] = "INLINE", [BREAKPAD_PUBLIC] = "PUBLIC",
    [BREAKPAD_STACK] = "STACK",
};

/** A keyword is in upper case, and is not a hex number. */
static bool is_keyword(struct bytes word)
{
    bool is_hex = true;
    for (size_t i = 0; i < word.size; i++) {
        if (!isupper(word.data[i]) && (i == 0 || !(isdigit(word.data[i]) || word.data[i] == '_')))
            return false;
        is_hex &= isxdigit(word.data[i]) != 0;
    }
    return !is_hex;
}

static enum breakpad_kind read_keyword(struct breakpad_record *record)
{
    if (record->rest.size == 0)
        return BREAKPAD_OTHER;
    if (!isupper(record->rest.data[0]))
        return BREAKPAD_LINE;
    struct breakpad_record after = *record;
    struct bytes word = breakpad_word(&after);
    if (!is_keyword(word))
        return BREAKPAD_LINE;
    *record = after;
    size_t kind = 0;
    while (kind < ARRAY_COUNT(keywords) && !bytes_equal(word, bytes_of(keywords[kind])))
        kind++;
    return (enum breakpad_kind)kind;
}

struct breakpad_record breakpad_next_record(struct cursor *text)
{
    const uint8_t *end = memchr(text->pos, '\n', cursor_left(text));
    struct bytes line = end ? cursor_bytes(text, (size_t)(end + 1 - text->pos)) : cursor_rest(text);
    struct breakpad_record record = {.start = line.data, .rest = text_trim(line)};
    enum breakpad_kind kind = read_keyword(&record);
    record.kind = kind;
    return record;
}

struct bytes breakpad_word(struct breakpad_record *record)
{
    struct bytes rest = record->rest;
    size_t size = 0;
    while (size < rest.size && rest.data[size] != ' ' && rest.data[size] != '\t')
        size++;
    record->rest = text_trim((struct bytes){rest.data + size, rest.size - size});
    return (struct bytes){rest.data, size};
}

bool breakpad_accept(struct breakpad_record *record, const char *word)
{
    struct breakpad_record after = *record;
    if (!bytes_equal(breakpad_word(&after), bytes_of(word)))
        return false;
    *record = after;
    return true;
}

uint64_t breakpad_address(struct breakpad_record *record)
{
    uint64_t value = 0;
    record->is_damaged |= !text_parse_hex(breakpad_word(record), &value);
    return value;
}

uint32_t breakpad_size(struct breakpad_record *record)
{
    uint64_t value = breakpad_address(record);
    record->is_damaged |= value > UINT32_MAX;
    return (uint32_t)value;
}

uint32_t breakpad_number(struct breakpad_record *record)
{
    uint64_t value = 0;
    record->is_damaged |= !text_parse_decimal(breakpad_word(record), &value) || value > UINT32_MAX;
    return (uint32_t)value;
}

uint32_t breakpad_file_number(struct breakpad_record *record)
{
    return breakpad_accept(record, "-1") ? BREAKPAD_NO_FILE : breakpad_number(record);
}

enum status breakpad_check(struct bytes text, const struct breakpad_record *record,
                           struct error *err)
{
    if (!record->is_damaged)
        return STATUS_OK;
    size_t line = 1;
    for (const uint8_t *at = text.data; at < record->start; at++)
        line += *at == '\n';
    return FAIL(err, STATUS_MALFORMED, "the Breakpad file is damaged at line %zu", line);
}
