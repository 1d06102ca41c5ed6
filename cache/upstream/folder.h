// Finds files on disk, in any letter case, and fills stores. Any thread may call.
//
// A folder may be on a mount that has stopped answering. Every call gives up on it after the
// folder timeout, and later calls at once, until it answers again; see lanes.h.
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "cache/upstream/sources.h"

struct folders;

struct found_file {
    char *path;
    struct stat facts;
};

typedef VECTOR(struct found_file) found_files;

void found_files_clear(found_files *files);

/** Lives as long as the process. */
struct folders *folders_create(void);

/**
 * Appends the files that could be the module's in a folder or store, likeliest first.
 *
 * `extension` is the image's, such as "dll", or empty. A folder that is missing is
 * STATUS_NOT_FOUND, one that cannot be read STATUS_SYSTEM, and a stalled one STATUS_TIMED_OUT.
 * A file.ptr that cannot be followed fails as in sources_read_pointer() or folders_find_pointed().
 */
MUST_USE enum status folders_search(struct folders *folders, const struct sources *sources,
                                    const struct source *source, const struct module_key *module,
                                    const char *extension, struct error *err, found_files *files);

/** Checks that the folder can be listed. The caller frees `*path`, its spelling on disk. */
MUST_USE enum status folders_locate(struct folders *folders, const struct sources *sources,
                                    const struct source *source, struct error *err, char **path);

/** Appends the file at exactly `path`. It fails in the same ways. */
MUST_USE enum status folders_find_file(struct folders *folders, const struct sources *sources,
                                       const char *path, struct error *err, found_files *files);

/**
 * Appends the file at a path from sources_read_pointer(), in any letter case below its root.
 *
 * One that links lead out of the roots is STATUS_USAGE, and a missing one STATUS_SYSTEM.
 */
MUST_USE enum status folders_find_pointed(struct folders *folders, const struct sources *sources,
                                          const char *path, struct error *err, found_files *files);

/**
 * Copies `file` into a store, whole or not at all, under the name that its form has there. It
 * replaces only a file that is plainly broken. As on Windows, a failure is passed over.
 */
void folders_fill(struct folders *folders, const struct sources *sources,
                  const struct source *store, const struct module_key *module, const char *file);
