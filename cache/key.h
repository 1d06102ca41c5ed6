// The names under which things are cached.
#pragma once

#include "base/bytes.h"
#include "index/identity.h"

#include <limits.h>
#include <sys/stat.h>

/** What a symbol store files a module's symbols under. */
struct module_key {
    char name[NAME_MAX + 1]; // Safe as one part of a path, and in the case in which it was given.
    struct debug_id id;
};

/** Takes the base name of `debug_file`. Returns false if it can be no file's name. */
MUST_USE bool module_key_set_name(struct module_key *module, const char *debug_file);

/** What stands for the name of an ELF file, which its build id alone identifies. */
#define CACHE_ELF_NAME "_.debug"

/** "NAME/ID" with the name in lower case: the same for every spelling of one module. */
struct cache_name {
    char text[NAME_MAX + 1 + sizeof(((struct debug_id *)NULL)->text)];
};

struct cache_name cache_name_of(const struct module_key *module);

/** A 128-bit digest of all that was added to it, in order. Start from a zeroed one. */
struct cache_key {
    uint64_t low, high;
};

void cache_key_add(struct cache_key *key, const void *data, size_t size);
void cache_key_add_text(struct cache_key *key, const char *text);
void cache_key_add_number(struct cache_key *key, uint64_t number);

/** Names that differ only in letter case add the same. */
void cache_key_add_module(struct cache_key *key, const struct module_key *module);

/** Adds what changes when a file is written to or replaced. */
void cache_key_add_stamp(struct cache_key *key, const struct stat *facts);

/** For tsearch(), on things that start with their key. */
int cache_key_compare(const void *left, const void *right);
