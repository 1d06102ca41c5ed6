// A search walks the places where one module's symbols may be, until one gives an index: the files
// that the caller named, the cache, then the symbol path.
// An image leads on to its symbol file, and a symbol file that is nowhere leads back to its image.
// Symbols without lines may be a stripped copy, so the places on disk are still tried for better.
//
// It holds no thread while an attempt runs. Steps that can stall on a mount run in the disk queue.
#pragma once

#include "symd/attempt.h"
#include "symd/queue.h"
#include "symd/trail.h"
#include "wire/request.h"

struct search_tools {
    struct cache *cache;
    struct folders *folders;
    struct attempts *attempts;
    struct queue *disk;
};

struct search_outcome {
    enum symbol_status status;
    enum symbol_status shortfall; // If not SYMBOLS_FOUND, why at best an image was found.
    const char *detail;           // If found, it names the bad files that were passed over.
    struct cached_index *index;   // If found.
    const struct visit *visits;
    size_t visit_count;
    const char *pinned[2]; // The NAME/ID of its symbol file and its image, where they were pinned.
    size_t pinned_count;
    const char *inferred_key; // The NAME/ID that its image led to, or "".
};

struct search;

struct search_observer {
    /** The outcome is set. A found file may still have to be copied into stores. */
    void (*on_outcome)(void *context);
    /** The search has stopped, and may be destroyed. */
    void (*on_end)(void *context);
    void *context;
};

/** Copies what it needs. */
struct search *search_create(const struct search_tools *tools, const struct search_terms *terms,
                             const struct wire_module *module, struct search_observer observer);
void search_destroy(struct search *search);

/** Goes as far as it can without waiting, which may be to the end. Call it once. */
void search_start(struct search *search);

/** Valid from on_outcome() until the search is destroyed. */
const struct search_outcome *search_outcome(const struct search *search);

/** Any thread may call these at any time. */
void search_describe(struct search *search, struct attempt_progress *progress);
void search_promote(struct search *search, uint64_t weight);
