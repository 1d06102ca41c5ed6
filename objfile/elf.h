// ELF programs, libraries and debug files.
#pragma once

#include "index/builder.h"

/**
 * The id is the build id. Without one it is the CRC of the file that has the DWARF, which a
 * stripped file knows from its .gnu_debuglink.
 */
MUST_USE enum status elf_identify(struct bytes bytes, struct error *err, struct debug_id *id);

struct elf_summary {
    struct debug_id id;
    struct bytes debug_file; // The name that its debug file goes by. It borrows the file's bytes.
    bool has_dwarf;
    struct code_layout code;
};

MUST_USE enum status elf_summarise(struct bytes bytes, struct error *err,
                                   struct elf_summary *summary);

/** Forks, so no other thread may be running. `path` serves to find a dwz file. */
MUST_USE enum status elf_read(struct bytes bytes, const char *path, struct index_builder *builder,
                              struct error *err);
