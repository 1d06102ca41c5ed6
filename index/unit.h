// Describes the functions of one unit, such as a compiland, to the builder. Units share nothing,
// and the numbers that these calls return mean nothing in another unit.
//
// For each function: begin it, add its pieces, inlined calls and ranges in any order, and end it.
// Formats give positions in one of two ways:
//   - Each level has its own lines (PDB). Give every range its file and line, and leave the call's
//     position zero: it is the caller's line at the same address.
//   - One table gives the innermost line (DWARF, Breakpad). Give each call its position, leave
//     that of its ranges zero, and add the table's rows as ranges of INDEX_INNERMOST.
#pragma once

#include "base/bytes.h"
#include "index/outcome.h"

/** Longer names and paths are cut, and end with an ellipsis. */
#define INDEX_MAX_STRING_SIZE 4096

/** Calls that are inlined deeper than this count as part of their caller. */
#define INDEX_MAX_INLINE_DEPTH 255

/** Stand in place of an inlined call: the function itself, and whichever is innermost. */
#define INDEX_OUTERMOST 0
#define INDEX_INNERMOST UINT32_MAX

struct index_unit;

struct index_position {
    uint32_t file, line; // Line 0 is unknown.
};

struct index_function {
    uint32_t name;
    uint64_t entry;
    enum symbol_quality quality; // Of the addresses that have no line.
    bool is_preferred;           // Wins over other functions at the same address.
};

/** Stores a cleaned copy of a name or path, and returns its number. Empty text is 0. */
uint32_t index_unit_add_string(struct index_unit *unit, struct bytes text);

void index_unit_begin_function(struct index_unit *unit, struct index_function function);

/** Adds a run of the function's code. Ranges count only where they lie in a piece. */
void index_unit_add_piece(struct index_unit *unit, uint64_t address, uint32_t size);

/** Adds a call that was inlined into `caller`. Returns its number: 1 for a function's first. */
uint32_t index_unit_add_call(struct index_unit *unit, uint32_t caller, uint32_t name,
                             struct index_position position);

/**
 * Says that code belongs to `call`, whose caller must hold it too. A range ends early where the
 * next at the same depth starts, and of several that start together the last added counts.
 */
void index_unit_add_range(struct index_unit *unit, uint32_t call, uint64_t address, uint32_t size,
                          struct index_position position);

/** A function without a name is left out. */
void index_unit_end_function(struct index_unit *unit);
