// Reads the addresses for `symd resolve`: one a line, in batches of whatever has arrived.
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

/** A zeroed batch is empty. */
struct address_batch {
    VECTOR(uint64_t) addresses;
    VECTOR(const char *) bad_texts; // Beside each address: NULL, or the clean text that was none.
    struct arena arena;
};

void address_batch_clear(struct address_batch *batch);
void address_batch_deinit(struct address_batch *batch);

/** Appends one address, in hex. Blank text adds nothing. */
void address_batch_add(struct address_batch *batch, struct bytes text);

/** Set `fd` in a zeroed reader. */
struct address_reader {
    int fd;
    struct buffer unread;
    bool has_begun, has_ended, in_long_line;
    bool had_to_wait; // The last batch's input was not there yet when it was asked for.
};

void address_reader_deinit(struct address_reader *reader);

/** Waits for at least one address, then takes those that need no wait. None means the end. */
MUST_USE enum status address_reader_next(struct address_reader *reader, struct error *err,
                                         struct address_batch *batch);
