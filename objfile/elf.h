// ELF programs, libraries and debug files.
#pragma once

#include "index/builder.h"

/**
 * The id is the build id. Without one it is the CRC of the file that has the DWARF, which a
 * stripped file knows from its .gnu_debuglink.
 */
MUST_USE enum status elf_identify(struct bytes bytes, struct error *err, struct debug_id *id);

/** Forks, so no other thread may be running. `path` serves to find a dwz file. */
MUST_USE enum status elf_read(struct bytes bytes, const char *path, struct index_builder *builder,
                              struct error *err);
