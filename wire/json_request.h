// The JSON bodies of POST /v1/resolve and /v1/fold, read into the shapes of the binary ones.
// JSON has no way to name a path or URL.
#pragma once

#include "base/pool.h"
#include "wire/fold.h"
#include "wire/warnings.h"

#define WIRE_JSON_CONTENT_TYPE "application/json"
#define WIRE_JSON_DEFAULT_WAIT_MS 30000

/** Something in a list of addresses that is none. A stand-in keeps its place. */
struct wire_bad_address {
    const char *text; // Its start, as it was written.
    size_t position;  // Among the addresses of all modules.
};

/** A zeroed one is ready to be read into, once. */
struct wire_json_request {
    struct wire_fold fold; // For /v1/resolve, only its `request` is set.
    VECTOR(struct wire_bad_address) bad_addresses;
    VECTOR(const char *) module_faults; // Why each could not be read, or NULL. It has no identity.
    struct wire_warnings warnings;

    struct arena arena;
    VECTOR(struct wire_module) modules;
    VECTOR(uint8_t) is_kernel;
    VECTOR(uint64_t) addresses;
    VECTOR(struct wire_stack) stacks;
    VECTOR(struct wire_fold_frame) frames;
    struct pool labels;
    bool is_fold;
};

void wire_json_request_deinit(struct wire_json_request *json);

MUST_USE enum status wire_json_read_resolve(struct bytes body, struct error *err,
                                            struct wire_json_request *json);
MUST_USE enum status wire_json_read_fold(struct bytes body, struct error *err,
                                         struct wire_json_request *json);
