// Runs the program that encodes a line table. libdwarf 20210528 can too, but it starts each
// DWARF 5 sequence in file 0 and not in file 1, so its rows name the wrong file.
#pragma once

#include "base/bytes.h"
#include "base/vector.h"

/** It holds up to the next row. */
struct dwarf_row {
    uint64_t address;
    uint32_t file, line;
    bool ends_sequence;
};

struct dwarf_line_table {
    unsigned version;
    VECTOR(struct dwarf_row) rows;
};

/** Appends the rows of the table at `offset` in .debug_line. Returns false if it is damaged. */
MUST_USE bool dwarf_line_program_run(struct bytes section, uint64_t offset,
                                     struct dwarf_line_table *table);
