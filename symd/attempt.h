// An attempt gets an index out of one candidate: it downloads the file if need be, has a worker
// read it, and caches the index or the verdict. Everyone who wants the same candidate shares one
// attempt, and it runs to its end whether or not they stay. Any thread may call.
#pragma once

#include "cache/cache.h"
#include "cache/upstream/folder.h"
#include "symd/config.h"
#include "wire/reply.h"

struct attempts;

/** What a client asks of all its searches. */
struct search_terms {
    struct sources *sources;
    uint64_t asker;
    bool offline;
    bool refresh; // Only verdicts reached for this asker count.
    bool pin;     // The file that is found is kept in the cache, and pinned.

    /** If set, no other source is asked, and neither is the cache. It is in `sources`. */
    const struct source *only_source;
};

enum candidate_kind {
    CANDIDATE_NAMED,  // A file that the caller named. Its index is private to that file.
    CANDIDATE_KEPT,   // A file in our own cache. It is removed if it is bad.
    CANDIDATE_FOUND,  // A file in a folder or store.
    CANDIDATE_SERVED, // What a server has under the module's key.
};

struct candidate {
    enum candidate_kind kind;
    const struct module_key *module;
    const struct found_file *file; // Unless it is served.
    const char *member;            // The name inside the zip archive that `file` is, or empty.
    const struct source *server;   // If it is served.
};

struct finding {
    enum symbol_status status;
    struct error reason;
    struct cached_index *index; // If found. The reference is the receiver's.
};

struct attempt_waiter {
    struct finding finding;
    /** Called on any thread once `finding` is set. It must not wait. */
    void (*on_end)(struct attempt_waiter *waiter);
    struct attempt *attempt;
};

struct attempt_progress {
    enum wire_stage stage;
    uint64_t bytes_received, bytes_expected;
    char text[512]; // Such as "downloading from URL".
};

/** Lives as long as the process, as must its arguments. */
struct attempts *attempts_create(const struct config *config, struct cache *cache);

/** Returns true if the waiter's finding could be set from the cache. If not, on_end() follows. */
bool attempts_try(struct attempts *attempts, const struct candidate *candidate,
                  const struct search_terms *terms, uint64_t weight, struct attempt_waiter *waiter);

/** These two do nothing, and the first returns false, if the waiter is not waiting. */
bool attempts_describe(struct attempts *attempts, const struct attempt_waiter *waiter,
                       struct attempt_progress *progress);
void attempts_promote(struct attempts *attempts, const struct attempt_waiter *waiter,
                      uint64_t weight);
