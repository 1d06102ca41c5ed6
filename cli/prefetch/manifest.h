// Manifests as symchk writes them: a line of NAME,ID,NUMBER for each file in a symbol store.
#pragma once

#include "base/buffer.h"
#include "cli/prefetch/wants.h"

/** Adds the file that a line names. Blank lines and those that start with `#` name none. */
MUST_USE enum status manifest_read_line(struct bytes line, struct wants *wants, struct error *err);

/**
 * Appends each module's symbol file and then its image, which stands in where that is missing.
 * Returns how many modules were left out because they have no key that a store knows.
 */
size_t manifest_write(const struct wants *wants, struct buffer *out);

/** Appends a build id as symbol stores spell it: `prefix`, then at least 40 digits. */
void manifest_add_build_id(struct buffer *out, const char *prefix, const char *build_id);

#define MANIFEST_ELF_IMAGE "elf-buildid-"
#define MANIFEST_ELF_DEBUG "elf-buildid-sym-"
