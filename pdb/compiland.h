// Describes one compiland's functions to the index builder.
#pragma once

#include "pdb/imports.h"
#include "pdb/inlinees.h"
#include "pdb/lines.h"
#include "pdb/publics.h"
#include "pdb/records.h"

/** What all compilands share. It does not change while they are read. */
struct pdb_tables {
    struct msf msf;
    struct dbi dbi;
    struct sections sections;
    struct publics publics;
    struct types types, ids;
    struct bytes paths;
    struct buffer paths_copy;
};

/** One thread's working memory. It starts zeroed. */
struct compiland_reader {
    const struct pdb_tables *pdb;
    size_t compiland;
    struct index_unit *unit;
    struct buffer stream_copy, name;
    struct records records;
    struct lines lines;
    struct inlinee_namer namer;
    struct imports imports;
    struct map sharers, sharers_seen; // How many pieces start at each address.
    VECTOR(struct extent) pieces;     // Of the function being described.
};

void compiland_reader_deinit(struct compiland_reader *reader);

/** Leaves the compiland's trampolines in the reader's records. */
MUST_USE enum status compiland_read(struct compiland_reader *reader, const struct pdb_tables *pdb,
                                    size_t compiland, struct index_unit *unit, struct error *err);
