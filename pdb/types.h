// Finds records by number in the type (TPI) or id (IPI) stream. Only the parts that are asked for
// are ever read, and any thread may ask.
#pragma once

#include "pdb/msf.h"

#include <stdatomic.h>

#define TYPES_TPI_STREAM 2
#define TYPES_IPI_STREAM 4

/** Where a record is known to start. Linkers note one for about every 8 KiB. */
struct types_landmark {
    uint32_t number, offset;
};

struct types {
    const struct msf *msf;
    uint32_t stream;
    uint32_t first, count;
    VECTOR(struct types_landmark) landmarks; // The last is the end of the records.
    _Atomic uint32_t *offsets;               // In the stream; zero until it is known.
};

/** `types` must be zeroed, and needs types_close() even if this fails. No stream has no records. */
MUST_USE enum status types_open(const struct msf *msf, uint32_t stream, struct error *err,
                                struct types *types);
void types_close(struct types *types);

/** As msf_read_record(). The record is empty if the stream has no such number. */
MUST_USE enum status types_find(const struct types *types, uint32_t number, struct buffer *scratch,
                                struct error *err, struct bytes *record);
