// Runs downloads in parallel on a thread of their own, heaviest first. Each server has its own
// queue, so a dead one holds up no other. Any thread may call.
#pragma once

#include "base/deadline.h"
#include "base/file.h"
#include "base/heap.h"
#include "cache/upstream/sources.h"
#include "index/outcome.h"

struct downloader;

enum download_phase {
    DOWNLOAD_QUEUED,
    DOWNLOAD_ASKING,
    DOWNLOAD_RECEIVING,
    DOWNLOAD_RESTING
};

struct download {
    // The caller sets these, and keeps what they point to alive.
    const struct sources *sources;
    const struct source *source;
    const struct module_key *module;
    const char *scratch;   // The folder for the file.
    uint64_t asker;        // The client on whose behalf it runs.
    bool refresh;          // Ask a server that is set aside, unless that happened for this asker.
    bool is_probe;         // Make one request and no more, to see how the server answers.
    struct heap_node turn; // The caller sets the weight.

    /** Called once, on the downloader's thread. It must not wait, and may free the download. */
    void (*on_end)(struct download *download);

    // The outcome. SYMBOLS_FOUND means that a whole file came, whatever is in it, or a pointer.
    enum symbol_status status;
    struct error reason;
    struct tempfile file; // The caller's to discard.
    uint64_t size;
    char *pointed_path;   // If not NULL, the file is here, as a file.ptr says. The caller frees it.
    int64_t latency;      // From the first request to the start of its reply; 0 if none came.
    int64_t ask_again_at; // If the server is set aside, until when, on the wall clock; else 0.

    // The downloader's own.
    struct lane *lane;
    struct fetch *fetch;
    _Atomic enum download_phase phase;
    _Atomic uint64_t received, expected;
};

struct download_progress {
    uint64_t received, expected;
    char text[512]; // Such as "downloading from URL".
};

/** Lives as long as the process. Its thread starts with the first download. */
struct downloader *downloader_create(void);

void downloader_add(struct downloader *downloader, struct download *download);

/** Moves a download that has not started up its queue. */
void downloader_promote(struct downloader *downloader, struct download *download, uint64_t weight);

/** For a download that has been added, and has not been freed. */
void downloader_describe(struct downloader *downloader, const struct download *download,
                         struct download_progress *progress);
