// A unit's line table, in address order and without the code that the linker dropped.
#pragma once

#include "base/map.h"
#include "index/unit.h"
#include "objfile/dwarf.h"
#include "objfile/dwarf_library.h"
#include "objfile/dwarf_line_program.h"

/** A run of rows over adjacent code. */
struct dwarf_sequence {
    struct dwarf_range range;
    size_t first_row, row_count; // The row that ends it follows these.
    bool has_rival;              // Another sequence claims the same code.
};

/** Zeroed, it is ready. */
struct dwarf_lines {
    struct dwarf_reader *reader;
    struct index_unit *unit;
    const char *unit_folder;
    struct dwarf_line_table table;
    VECTOR(struct dwarf_sequence) sequences; // They do not overlap.
    uint64_t dropped_size; // Of the longest run of code that the linker dropped and left at 0.
    struct map strings_by_file;
};

void dwarf_lines_load(struct dwarf_lines *lines, const struct dwarf_input *input,
                      struct dwarf_reader *reader, const struct dwarf_facts *root,
                      struct index_unit *unit);

struct index_position dwarf_lines_position(struct dwarf_lines *lines, uint64_t file, uint64_t line);

bool dwarf_lines_cover(const struct dwarf_lines *lines, uint64_t address);

/** Says that several functions start at `address`. If each has rows, none are used. */
void dwarf_lines_note_folding(struct dwarf_lines *lines, uint64_t address);

/** Adds the rows that cover `range` to the function that is being described. */
void dwarf_lines_add(struct dwarf_lines *lines, struct dwarf_range range);
