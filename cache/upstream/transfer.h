// One HTTP request for one symbol file: its options, its clocks, and what its end means.
#pragma once

#include "base/file.h"
#include "cache/upstream/sources.h"
#include "index/outcome.h"

#include "base/deadline.h"

#include <curl/curl.h>

struct transfer {
    // The caller sets these, and keeps what they point to alive.
    const struct sources *sources;
    const struct source *source;
    const struct module_key *module;
    const char *scratch; // The folder for the file.

    // Any thread may read these at any time.
    atomic_bool started, answered;
    _Atomic uint64_t received, expected;

    // The outcome. SYMBOLS_FOUND means that a whole file came, whatever is in it.
    enum symbol_status status;
    struct error reason;
    struct tempfile file; // The caller's to discard.

    CURL *handle;
    const struct transfer_limits *limits;
    struct deadline next_check;
    uint64_t received_at_check, discarded;
};

/** Makes the handle, whose private pointer is the transfer. */
void transfer_begin(struct transfer *transfer);

/** Returns false if the server has been silent or slow for too long. Call it often. */
bool transfer_keeps_pace(struct transfer *transfer);

/** Sets the outcome and frees the handle. */
void transfer_end(struct transfer *transfer, CURLcode result);
