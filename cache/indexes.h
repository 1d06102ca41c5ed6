// The cache's index files, mapped once and shared. Any thread may call.
//
// An index file ends with a checksum of its contents and its own name. That is checked whenever
// the file is new to this process or has changed, so it need not be synced before it is used.
#pragma once

#include "base/file.h"
#include "index/index.h"

struct indexes;

/** A counted reference, which keeps the mapping alive. */
struct cached_index;

/** The table lives as long as the process. */
struct indexes *indexes_create(void);

/** The index at `path`, or NULL. A damaged file is removed. */
struct cached_index *indexes_get(struct indexes *indexes, const char *path);

/** The same, with the reason. */
MUST_USE enum status indexes_load(struct indexes *indexes, const char *path, struct error *err,
                                  struct cached_index **index);

/** Checks what a worker wrote to `file`, and seals it for `path`. Release `*index` either way. */
MUST_USE enum status indexes_seal(struct tempfile *file, const char *path, struct error *err,
                                  struct cached_index **index);

/** Moves the sealed file to `path`. */
MUST_USE enum status indexes_publish(struct indexes *indexes, struct cached_index *index,
                                     struct tempfile *file, const char *path, struct error *err);

/** What the open index file says of itself, unchecked; or QUALITY_NONE. */
enum symbol_quality indexes_peek_quality(int fd, bool is_sealed);

/** Unmaps those whose file was removed or replaced, which gives their disk space back. */
void indexes_close_removed(struct indexes *indexes);

/** Unmaps those that nobody has asked for in the last `idle_time`. */
void indexes_close_idle(struct indexes *indexes, int64_t idle_time);

const struct index *cached_index_reader(const struct cached_index *index);
size_t cached_index_size(const struct cached_index *index);

/** Both accept NULL. */
struct cached_index *cached_index_retain(struct cached_index *index);
void cached_index_release(struct cached_index **index);
