// Has the daemon find and pin each module's symbols, and tells what became of them.
#pragma once

#include "cache/key.h"
#include "cli/options.h"
#include "cli/prefetch/wants.h"

/** As the value of --deadline: wait for as long as there is progress. */
#define FETCH_NO_DEADLINE (-1)

enum fetch_state {
    FETCH_FETCHED,
    FETCH_CACHED,
    FETCH_LOCAL, // Its symbols came with the input, so they are not in the cache.
    FETCH_MISSING,
    FETCH_STATE_COUNT,
};

struct pinned_file {
    struct module_key key;
    const char *path; // In the cache. NULL with --server.
    uint64_t size;
};

struct fetched_module {
    const char *name, *debug_file, *debug_id, *code_id; // Empty if not known.
    enum fetch_state state;
    enum symd_status status; // Of its symbol file, even if its image was found.
    bool is_image_only, is_inferred;
    const char *source, *detail; // Empty if there is none.
    struct pinned_file *files;
    size_t file_count;
    const struct symd_file *brought; // What came with the input and may be its symbols or image.
    size_t brought_count;
};

/** A zeroed one is empty. It borrows names from the wants. */
struct fetched {
    VECTOR(struct fetched_module) modules;
    VECTOR(const struct pinned_file *) files; // Each once.
    VECTOR(struct pinned_file) neighbours;    // Not pinned, but bundled; see neighbours.h.
    struct arena arena;
};

void fetched_deinit(struct fetched *fetched);

MUST_USE enum status fetch_wants(const struct wants *wants,
                                 const struct cli_symbol_options *options, struct error *err,
                                 struct fetched *fetched);

/** Whether the cache is another machine's. */
bool fetch_uses_server(const struct cli_symbol_options *options);
