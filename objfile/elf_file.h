// The container: an ELF file's sections and the notes and links in them.
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "index/identity.h"
#include "index/placement.h"

#include <gelf.h>

struct elf_section {
    const char *name;
    GElf_Shdr header;
    Elf_Scn *handle;
    struct bytes data; // As stored. Empty if the file leaves the contents out.
};

/** Borrows the file's bytes. */
struct elf_file {
    Elf *elf;
    GElf_Ehdr header;
    VECTOR(struct elf_section) sections;
    VECTOR(GElf_Shdr) code; // The executable sections.
};

/** Accepts programs, libraries and their debug files. Deinitialise `file` even after a failure. */
MUST_USE enum status elf_file_init(struct bytes bytes, struct error *err, struct elf_file *file);
void elf_file_deinit(struct elf_file *file);

/** The first section of this name that has contents, or NULL. */
const struct elf_section *elf_file_section(const struct elf_file *file, const char *name);

/** Empty if there is none. */
struct bytes elf_file_build_id(const struct elf_file *file);

/** The name that a library gives itself, or NULL. */
const char *elf_file_soname(const struct elf_file *file);

/** Without the kernel's symbols. */
struct code_layout elf_file_code_layout(const struct elf_file *file);

/** Linkers move the records of code that they dropped to 0 or outside the executable sections. */
bool elf_file_has_code_at(const struct elf_file *file, uint64_t address);
