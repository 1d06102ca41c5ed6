// Functions, inlined calls and lines from DWARF 2 to 5.
#pragma once

#include "objfile/dwarf_sections.h"
#include "objfile/elf_symbols.h"

struct dwarf_input {
    const struct elf_file *file;
    const struct elf_symbols *symbols;
    const struct dwarf_sections *sections;
    const struct dwarf_sections *supplement; // Those of the dwz file, or NULL.
};

/** Forks, so no other thread may be running. */
MUST_USE enum status dwarf_read(const struct dwarf_input *input, struct index_builder *builder,
                                struct error *err);
