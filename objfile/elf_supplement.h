// The file into which dwz moves what several debug files have in common.
#pragma once

#include "objfile/dwarf_sections.h"

/** Zeroed, it stands for no file. */
struct elf_supplement {
    struct bytes mapping;
    struct elf_file file;
    struct dwarf_sections sections;
};

/** Finds and loads the supplement of the file at `path`, if it has one. */
MUST_USE enum status elf_supplement_load(const struct elf_file *file, const char *path,
                                         struct error *err, struct elf_supplement *supplement);
void elf_supplement_deinit(struct elf_supplement *supplement);
