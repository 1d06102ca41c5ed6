// The settings of a command or a daemon. conf/symd.conf explains each.
#pragma once

#include "cache/upstream/sources.h"
#include "symd/workers.h"

struct config {
    struct arena arena;
    const char *file;               // The one read last, or empty.
    struct environment around_file; // What its paths are relative to.
    const char *listen;             // NULL for no TCP.
    const char *cache_dir;
    const char *symbol_path, *symbol_path_folder;
    int64_t idle_exit; // 0 for never.
    uint64_t cache_size;
    bool sets_cache_size;
    struct environment network; // Proxy and CA. The items that are not set are NULL.
    struct source_settings sources;
    struct worker_limits workers;
};

struct config config_defaults(void);
void config_deinit(struct config *config);

/**
 * Lays the environment's configuration file, if it has one, over `config`.
 *
 * A failure is STATUS_USAGE, and names the file and line.
 */
MUST_USE enum status config_read(struct config *config, const struct environment *environment,
                                 struct error *err);

/** The sources under this configuration. What the environment sets outranks it. */
struct sources *config_sources(const struct config *config, const struct environment *environment);
