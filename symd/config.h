// The daemon's settings. conf/symd.conf explains each.
#pragma once

#include "base/arena.h"
#include "cache/upstream/settings.h"
#include "symd/workers.h"

struct config {
    struct arena arena;
    const char *listen; // NULL for no TCP.
    const char *cache_dir;
    const char *symbol_path;
    const char *folder; // What a relative folder in the symbol path is relative to, or NULL.
    int64_t idle_exit;  // 0 for never.
    uint64_t cache_size;
    struct source_settings sources;
    struct worker_limits workers;
};

struct config config_defaults(void);
void config_deinit(struct config *config);

/** Applies a file's settings. An error names the file and line. */
MUST_USE enum status config_read(struct config *config, const char *path, struct error *err);
