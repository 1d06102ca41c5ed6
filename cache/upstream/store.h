// Reads and writes the layouts of folders and stores. The calls that take a visit may stall.
#pragma once

#include "cache/upstream/folder.h"
#include "cache/upstream/listing.h"

/** One module's place in one folder or store. */
struct store_visit {
    struct listings *listings;
    struct trip *trip;
    const char *place;
    const struct module_key *module;
};

/**
 * Appends the files that could be the module's. With an `extension`, loose files count too.
 *
 * If there are none but there is a file.ptr, `pointer` is set to its path, which the caller frees.
 */
MUST_USE enum status store_search(const struct store_visit *visit, const char *extension,
                                  struct error *err, found_files *files, char **pointer);

/** Whether the listing of the place alone shows that a search would find nothing. */
bool store_rules_out(const struct listing *top, const struct module_key *module,
                     const char *extension);

MUST_USE enum status store_fill(const struct store_visit *visit, const char *file,
                                struct error *err);

/** Appends the file at `path`. */
MUST_USE enum status found_files_add(found_files *files, const char *path, struct error *err);

/** A path from spellings_of() as it is on disk. The caller frees it. */
char *store_path_decode(const char *spelling);
