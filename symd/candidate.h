// A candidate is one file, or one server's answer, that may hold a module's symbols. This is what
// the cache remembers of each, and for how long.
#pragma once

#include "cache/cache.h"
#include "cache/upstream/folder.h"

/** What a client asks of all its searches. */
struct search_terms {
    struct sources *sources;
    uint64_t asker;
    bool offline;
    bool refresh;  // Only verdicts reached for this asker count.
    bool pin;      // The file that is found is kept in the cache, and pinned.
    bool is_probe; // A server gets one request, and what it says is not remembered.

    /** If set, no other source is asked, and neither is the cache. It is in `sources`. */
    const struct source *only_source;
};

enum candidate_kind {
    CANDIDATE_NAMED,  // A file that the caller named. Its index is private to that file.
    CANDIDATE_KEPT,   // A file in our own cache. A bad one is removed unless it is pinned.
    CANDIDATE_FOUND,  // A file in a folder or store.
    CANDIDATE_SERVED, // What a server has under the module's key.
};

struct candidate {
    enum candidate_kind kind;
    const struct module_key *module;
    const struct found_file *file; // Unless it is served.
    const char *member;            // The name inside the zip archive that `file` is, or empty.
    const struct source *source;   // If it is on the symbol path.
};

struct finding {
    enum symbol_status status;
    struct error reason;
    struct cached_index *index;  // If found. The reference is the receiver's.
    enum symbol_quality quality; // The candidate's own. The cache's index may be better.
    bool is_remembered, is_unasked;
    int64_t latency, ask_again_at; // As in a visit.
};

/** It changes when a file does. */
struct cache_key candidate_key(const struct candidate *candidate);

/** Until when a verdict holds, on the wall clock. One that is not worth keeping never does. */
int64_t candidate_verdict_expiry(enum candidate_kind kind, const struct verdict *verdict,
                                 const struct source_settings *settings);

/** Whether its index is of an image, where the image's symbol file was asked for. */
bool candidate_stands_in(const struct candidate *candidate, const struct cached_index *index);

/** Returns whether `finding` could be set with no download and no worker. */
bool candidate_recall(struct cache *cache, const struct candidate *candidate,
                      const struct search_terms *terms, struct finding *finding);

/** The size of the cache's copy of the module's file, or 0 if it has none. */
uint64_t candidate_kept_size(const struct cache *cache, const struct module_key *module);
