// A symbol path as it applies on this machine: the places to ask, in order.
#pragma once

#include "base/environment.h"
#include "base/error.h"
#include "cache/key.h"
#include "cache/upstream/settings.h"
#include "cache/upstream/symbol_path.h"

#include <stdatomic.h>

/** The reason given for a plain miss. */
#define SOURCE_NOT_FOUND "not found"

enum source_kind {
    SOURCE_CACHE, // symd's own, which is always searched first. Here it is only a place to fill.
    SOURCE_FOLDER,
    SOURCE_STORE,
    SOURCE_SERVER,
    SOURCE_DEBUGINFOD,
};

struct source {
    enum source_kind kind;
    const char *place;            // An absolute path, or a URL that may hold credentials.
    const char *shown;            // The same, fit for messages.
    const char *written;          // The Windows path that it stands for, or NULL.
    enum environment_item origin; // The item that named it.
    size_t root_length; // If not 0, a mount's folder, after which `place` may be in any case.
    size_t fill_end;    // It gets a copy of what the sources after it and before this one find.
    const char *token;  // A server's secret, or NULL. Like `place`, it must never be shown.
    const char *user; // If not NULL, the token is this user's Basic password; else it is a Bearer.
    bool is_trusted;  // A server that may be asked for private modules.
};

static inline bool source_is_remote(const struct source *source)
{
    return source->kind == SOURCE_SERVER || source->kind == SOURCE_DEBUGINFOD;
}

/** Immutable, and shared by the searches that follow it. */
struct sources {
    atomic_uint references;
    int64_t created_at; // On the monotonic clock. Each request has its own.
    struct environment environment;
    struct source_settings settings;
    struct cache_key key; // Equal for equal environments, settings and tokens.
    struct symbol_path path;
    VECTOR(struct source) list;
};

/** Copies its arguments, and reads the symbol paths and the token files that they need. */
struct sources *sources_create(const struct environment *environment,
                               const struct source_settings *settings);
struct sources *sources_retain(struct sources *sources);
void sources_release(struct sources **sources);

/** Whether a module's or image's file name must be kept from servers that are not trusted. */
bool sources_keep_private(const struct sources *sources, const char *name);

/**
 * Reads what a store's file.ptr holds, and gives the file's path here, which the caller frees.
 *
 * A message in place of a path is STATUS_NOT_FOUND. A path outside the configured roots is
 * STATUS_USAGE. This touches neither disk nor network, so links are left to folders_find_pointed().
 */
MUST_USE enum status sources_read_pointer(const struct sources *sources, struct bytes pointer,
                                          struct error *err, char **path);
