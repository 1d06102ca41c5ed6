// The DWARF sections that say where code came from, expanded if they were compressed.
#pragma once

#include "objfile/elf_file.h"

#define DWARF_SECTION_COUNT 9

struct dwarf_section {
    const char *name;
    struct bytes data; // Empty if the file has no such section.
    void *expanded;    // The block behind `data`, unless that lies in the file.
};

/** Borrows the file's bytes. Zeroed, it holds nothing. */
struct dwarf_sections {
    struct dwarf_section items[DWARF_SECTION_COUNT];
    uint8_t address_size;
};

bool dwarf_sections_are_in(const struct elf_file *file);

MUST_USE enum status dwarf_sections_load(const struct elf_file *file, struct error *err,
                                         struct dwarf_sections *sections);
void dwarf_sections_deinit(struct dwarf_sections *sections);

/** The contents of the section of this name. */
struct bytes dwarf_sections_find(const struct dwarf_sections *sections, const char *name);
