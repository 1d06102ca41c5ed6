// Reads FUNC records, with the inlined calls and lines that follow each.
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "index/unit.h"
#include "objfile/breakpad_record.h"

/** The FILE or the INLINE_ORIGIN records. */
struct breakpad_table {
    VECTOR(struct breakpad_entry {
        struct bytes text;
        uint32_t file; // Only an origin of the older form has one.
    })
    entries;
    struct map by_number; // To a place in `entries`, from 1.
};

struct breakpad_tables {
    struct bytes text; // The whole file.
    bool is_windows;
    struct breakpad_table files, origins;
};

/** `part` is whole lines of the file, and splits no function. */
MUST_USE enum status breakpad_read_functions(const struct breakpad_tables *tables,
                                             struct bytes part, struct index_unit *unit,
                                             struct error *err);
