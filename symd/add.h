// Puts symbol files into the cache for good. Their contents say what they are.
#pragma once

#include "base/arena.h"
#include "cache/cache.h"
#include "symd/workers.h"

enum add_state {
    ADD_WAITING,
    ADD_DONE,
    ADD_SKIPPED, // It is no symbol file, or of a kind that we do not read.
    ADD_BAD,
    ADD_FAILED, // Through no fault of the file.
};

struct add_item {
    const char *shown;         // The file as the user would name it.
    const char *path, *member; // The path is absolute. The member is empty unless that is a zip.
    const char *listed_as;     // NAME/ID, if a bundle says so; or NULL.
    uint64_t size;
    bool is_named;    // By the user, unlike what a folder or zip holds.
    bool is_required; // It is named, or in a zip that is.

    enum add_state state;
    char *reason; // Unless it is done.
    struct module_key module;
    enum symbol_quality quality;
    enum cache_effect effect;
};

struct add_list {
    struct arena arena;
    VECTOR(struct add_item) items;
};

void add_list_deinit(struct add_list *list);

/** Lists a file, a zip's members or all under a folder, except for the cache's own folder. */
void add_list_gather(struct add_list *list, const char *path, const struct cache *cache);

/** Adds an item that is waiting. Once done, it is on disk. Any thread may call. */
void add_item_run(struct add_item *item, struct cache *cache, struct workers *workers);
