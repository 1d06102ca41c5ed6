// What the cache folder holds. The files are the truth: a survey brings the catalogue into line
// with them. It follows no links and ignores every name that symd would not have given.
#pragma once

#include "cache/cache.h"

enum item_kind {
    ITEM_MODULE,  // A module's file, its index or both.
    ITEM_PRIVATE, // A private index.
    ITEM_STALE,   // An index of another version of symd.
};

struct survey_item {
    enum item_kind kind;
    char *name; // Its cache name or digest. For a stale one, its path.
    struct module_key module;
    bool has_file, has_index;
    uint64_t file_size, index_size;
    struct catalogue_entry facts;
    int64_t last_use; // Failing a record, when it was written.
};

struct survey {
    VECTOR(struct survey_item) items; // By name.
    uint64_t size, held_size;
};

void survey_take(struct cache *cache, struct survey *survey);
void survey_deinit(struct survey *survey);

/** The path of the item's index. The caller frees it. */
char *survey_index_path(const struct cache *cache, const struct survey_item *item);
