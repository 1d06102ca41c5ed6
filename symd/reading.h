// Has a worker read one candidate's file, and gives the index to the cache.
#pragma once

#include "symd/candidate.h"
#include "symd/workers.h"

struct reading_tools {
    struct cache *cache;
    struct folders *folders;
    struct workers *workers;
};

/** It borrows everything. */
struct reading {
    enum candidate_kind kind;
    const struct module_key *module;
    struct cache_key key; // The candidate's.
    const struct sources *sources;
    const struct source *source; // Or NULL.
    struct found_file file;      // Of a download, only the path and size are known.
    const char *member;
    struct tempfile *download; // If that is what the file is.
    bool is_pointed;           // A server's file.ptr named it.
    bool pins;
};

/** Sets the finding. It takes as long as the worker. */
void reading_run(const struct reading_tools *tools, const struct reading *reading,
                 struct finding *finding);

/** What a failure of folders_search() and its like says about the symbols. */
enum symbol_status reading_status_of_look(enum status status);
