// One line of a Breakpad file. As with a cursor, a failure sticks, so a record needs one check.
#pragma once

#include "base/cursor.h"
#include "base/error.h"

/** Stands for the file number -1. */
#define BREAKPAD_NO_FILE UINT32_MAX

enum breakpad_kind {
    BREAKPAD_MODULE,
    BREAKPAD_FILE,
    BREAKPAD_ORIGIN,
    BREAKPAD_FUNC,
    BREAKPAD_INLINE,
    BREAKPAD_PUBLIC,
    BREAKPAD_STACK,
    BREAKPAD_OTHER, // A blank line, or a keyword that we have no use for.
    BREAKPAD_LINE,  // No keyword.
};

struct breakpad_record {
    enum breakpad_kind kind;
    const uint8_t *start;
    struct bytes rest; // The fields not yet read, without space at either end.
    bool is_damaged;
};

/** Reads the next line, and its keyword. */
struct breakpad_record breakpad_next_record(struct cursor *text);

struct bytes breakpad_word(struct breakpad_record *record);
/** Reads the next field only if it is `word`. */
bool breakpad_accept(struct breakpad_record *record, const char *word);
uint64_t breakpad_address(struct breakpad_record *record);
uint32_t breakpad_size(struct breakpad_record *record);
uint32_t breakpad_number(struct breakpad_record *record);
uint32_t breakpad_file_number(struct breakpad_record *record);

/** Fails if the record is damaged. `text` is the whole file. */
MUST_USE enum status breakpad_check(struct bytes text, const struct breakpad_record *record,
                                    struct error *err);
