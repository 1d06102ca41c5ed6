// Gets one URL, a try at a time: its requests and redirects, its clocks, and what its end means.
#pragma once

#include "base/deadline.h"
#include "cache/upstream/body.h"
#include "cache/upstream/sources.h"
#include "index/outcome.h"

/** Why a try failed, as far as that bears on trying again and on the server's health. */
enum fault {
    FAULT_NONE,        // The server gave its answer: the file, a miss or a refusal.
    FAULT_LASTING,     // Another try would end alike, and the server may be well.
    FAULT_UNCONNECTED, // The host is not known, or takes no connection.
    FAULT_TIMEOUT,
    FAULT_BAD_REPLY, // An error that may pass, a login page, or a reply that broke off.
};

struct transfer {
    // The caller sets these, and keeps what they point to alive.
    const struct sources *sources;
    const struct source *source;
    CURLM *multi;
    const char *scratch; // The folder for the file, or NULL if only the body's start is wanted.
    bool is_private;     // The name is for trusted servers only.
    bool is_hurried;     // It waits only a part of the usual time for the server.
    struct body body;    // What one try leaves here, the next one resumes.

    // How the latest try stands. SYMBOLS_FOUND means that a whole file came, whatever is in it.
    enum symbol_status status;
    enum fault fault;
    struct error reason;
    long code;           // Of HTTP, or 0.
    int64_t retry_after; // As the server wishes, or 0.
    int64_t started_at;  // On the monotonic clock.
    int64_t latency;     // To the start of the first reply; 0 if none came.
    bool is_delivering;  // The file is coming.

    CURL *handle; // Not NULL while a try runs. Its private pointer is the transfer.
    struct curl_slist *headers;
    char *url;
    unsigned redirects;
    bool is_connected, is_answered, has_body;
    struct deadline next_check;
    uint64_t received, received_at_check, discarded;
};

/** Starts a try for `path` on the server. */
void transfer_start(struct transfer *transfer, const char *path);

/** For when libcurl is done with the handle. The try ends, unless it follows a redirect. */
void transfer_on_done(struct transfer *transfer, CURLcode result);

/** Ends a running try if the server has been silent or slow for too long. Call it often. */
void transfer_check_pace(struct transfer *transfer);

/** Ends the try, if one runs, and drops the body. */
void transfer_cancel(struct transfer *transfer);
