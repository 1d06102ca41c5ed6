// The body of POST /v1/resolve.
#pragma once

#include "base/buffer.h"
#include "base/environment.h"
#include "base/error.h"

#define WIRE_RESOLVE_PATH "/v1/resolve"
#define WIRE_CONTENT_TYPE "application/x-symd-batch"

/** Names the build that a client would start. A per-user daemon of another build gives way. */
#define WIRE_BUILD_HEADER "Symd-Build"
#define WIRE_HTTP_GIVING_WAY 409

#define WIRE_MODULE_LIMIT ((size_t)100000)
#define WIRE_ADDRESS_LIMIT ((size_t)16000000)
#define WIRE_FILE_LIMIT ((size_t)64) // For one module.
#define WIRE_REQUEST_LIMIT (160 * MIB)
#define WIRE_WAIT_LIMIT_MS 60000

struct wire_file {
    const char *path, *member;
};

/** Text that is not known is empty; NULL is encoded as that. */
struct wire_module {
    const char *debug_file, *debug_id, *code_file, *code_id;
    bool is_poll; // The last reply said "pending", so a search that has ended since is the answer.
    uint64_t weight;
    const struct wire_file *files;
    size_t file_count;
    const uint64_t *addresses;
    size_t address_count;
};

struct wire_request {
    bool offline, refresh;
    bool pin;
    bool wants_trails;    // The reply also says which sources were asked, and what was pinned.
    bool is_announcement; // Start the searches, and reply at once with no modules.
    uint32_t wait_ms;     // How long the reply may be held for modules that are pending.
    uint64_t asker;       // A random number that stands for the client.
    struct environment environment;
    const struct wire_module *modules;
    size_t module_count;
};

/** `out` must be empty. */
void wire_request_encode(const struct wire_request *request, struct buffer *out);

/** The request borrows from the arena and from `body`, which must be aligned as by malloc(). */
MUST_USE enum status wire_request_decode(struct bytes body, struct arena *arena, struct error *err,
                                         struct wire_request *request);

/** Whether it names a path, URL or proxy, or pins files, as only the daemon's own user may. */
bool wire_request_names_places(const struct wire_request *request);
