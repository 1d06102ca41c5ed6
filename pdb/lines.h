// One compiland's line information: its files, its line tables, and where inlined functions start.
#pragma once

#include "base/map.h"
#include "pdb/sections.h"

/** The lines of one function or separated block or, from an assembler, of a whole section. */
struct line_table {
    struct extent extent;
    struct bytes blocks;
    bool has_columns;
    bool is_used;
};

struct inlinee {
    uint32_t file_id, line;
    uint32_t name; // In the unit, once it has been looked up.
};

/** Its memory is used again for each compiland that a thread reads. */
struct lines {
    struct index_unit *unit;
    struct bytes paths; // The PDB's table of strings.
    struct bytes checksums, imports;
    VECTOR(uint32_t) files;           // The unit's string for each fourth byte of the checksums.
    VECTOR(struct line_table) tables; // In address order, then as they were found.
    VECTOR(struct inlinee) inlinees;
    struct map inlinee_by_id;
};

void lines_deinit(struct lines *lines);

MUST_USE enum status lines_load(struct lines *lines, struct bytes subsections,
                                const struct sections *sections, struct index_unit *unit,
                                struct error *err);

/** A position in the unit's terms. The debugger's markers are unknown lines. */
MUST_USE enum status lines_position(struct lines *lines, uint32_t file_id, uint32_t line,
                                    struct error *err, struct index_position *position);

/**
 * Gives the unit's current function its lines in `piece`. The piece is the nth of `sharers` that
 * start at its address in this compiland, each of which has a table of its own.
 */
MUST_USE enum status lines_add(struct lines *lines, struct extent piece, uint32_t nth,
                               uint32_t sharers, struct error *err);

/** Its line is 0 if the compiland does not say where it starts. */
struct inlinee *lines_inlinee(struct lines *lines, uint32_t id);
