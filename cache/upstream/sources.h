// A symbol path as it applies on this machine: the places to ask, in order.
#pragma once

#include "base/environment.h"
#include "cache/key.h"
#include "cache/upstream/symbol_path.h"

#include <stdatomic.h>

enum source_kind {
    SOURCE_CACHE, // symd's own, which is always searched first. Here it is only a place to fill.
    SOURCE_FOLDER,
    SOURCE_STORE,
    SOURCE_SERVER,
};

struct source {
    enum source_kind kind;
    const char *place; // An absolute path, or a URL that may hold credentials.
    const char *shown; // The same, fit for messages.
    size_t fill_end;   // It gets a copy of what the sources after it and before this one find.
};

/** Immutable, and shared by the searches that follow it. */
struct sources {
    atomic_uint references;
    struct environment environment;
    struct cache_key key; // Equal for equal environments.
    struct symbol_path path;
    VECTOR(struct source) list;
};

/** Copies the environment and reads its symbol paths. This touches neither disk nor network. */
struct sources *sources_create(const struct environment *environment);
struct sources *sources_retain(struct sources *sources);
void sources_release(struct sources **sources);
