// Runs transfers in parallel on a thread of their own, heaviest first. Each server has its own
// queue, so a dead one holds up no other. Any thread may call.
#pragma once

#include "base/heap.h"
#include "cache/upstream/transfer.h"

struct downloader;

struct download {
    struct transfer transfer;
    struct heap_node turn; // The caller sets the weight.

    /** Called once, on the downloader's thread. It must not wait, and may free the download. */
    void (*on_end)(struct download *download);

    struct lane *lane;
};

/** Lives as long as the process. Its thread starts with the first download. */
struct downloader *downloader_create(const struct transfer_limits *limits, size_t per_server);

void downloader_add(struct downloader *downloader, struct download *download);

/** Moves a download that has not started up its queue. */
void downloader_promote(struct downloader *downloader, struct download *download, uint64_t weight);
