#include "cache/upstream/download.h"

#include "base/thread.h"

#include <stdio.h>

#define PACE_CHECK_MS 50
#define IDLE_WAIT_MS (60 * 60 * 1000)

// The downloads from one server.
struct lane {
    char *server;
    struct heap waiting;
    size_t running, width;
};

typedef VECTOR(struct download *) download_list;

struct downloader {
    pthread_mutex_t lock;
    VECTOR(struct lane *) lanes;
    bool has_thread;
    CURLM *multi;
    download_list running; // The thread's alone.
};

struct downloader *downloader_create(void)
{
    struct downloader *downloader = NEW(struct downloader);
    pthread_mutex_init(&downloader->lock, NULL);
    return downloader;
}

// Moves those whose turn has come to the running list, and drops lanes that are empty.
static void admit(struct downloader *downloader)
{
    LOCK_SCOPE(&downloader->lock);
    for (size_t i = downloader->lanes.count; i > 0; i--) {
        struct lane *lane = downloader->lanes.items[i - 1];
        for (struct heap_node *turn;
             lane->running < lane->width && (turn = heap_pop(&lane->waiting));) {
            struct download *download = CONTAINER_OF(turn, struct download, turn);
            VECTOR_PUSH(&downloader->running, download);
            lane->running++;
        }
        if (lane->running == 0) {
            downloader->lanes.items[i - 1] = downloader->lanes.items[--downloader->lanes.count];
            heap_deinit(&lane->waiting);
            free(lane->server);
            free(lane);
        }
    }
}

static void start_admitted(struct downloader *downloader)
{
    size_t first = downloader->running.count;
    admit(downloader);
    for (size_t i = first; i < downloader->running.count; i++) {
        struct transfer *transfer = &downloader->running.items[i]->transfer;
        transfer_begin(transfer);
        if (curl_multi_add_handle(downloader->multi, transfer->handle) != CURLM_OK)
            memory_exhausted();
    }
}

static void leave_lane(struct downloader *downloader, struct download *download)
{
    LOCK_SCOPE(&downloader->lock);
    download->lane->running--;
    download->lane = NULL;
}

static void end(struct downloader *downloader, struct download *download, CURLcode result)
{
    download_list *running = &downloader->running;
    size_t at = 0;
    while (running->items[at] != download)
        at++;
    running->items[at] = running->items[--running->count];
    curl_multi_remove_handle(downloader->multi, download->transfer.handle);
    transfer_end(&download->transfer, result);
    download->status = download->transfer.status;
    download->reason = download->transfer.reason;
    download->file = download->transfer.file;
    download->size = download->transfer.received;
    leave_lane(downloader, download);
    download->on_end(download);
}

static void end_finished(struct downloader *downloader)
{
    int left;
    for (CURLMsg *message; (message = curl_multi_info_read(downloader->multi, &left));) {
        char *transfer;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        end(downloader, CONTAINER_OF(transfer, struct download, transfer), message->data.result);
    }
    for (size_t i = downloader->running.count; i > 0; i--) {
        struct download *download = downloader->running.items[i - 1];
        if (!transfer_keeps_pace(&download->transfer))
            end(downloader, download, CURLE_OPERATION_TIMEDOUT);
    }
}

static void *run(void *context)
{
    struct downloader *downloader = context;
    // Setting up TLS takes milliseconds, which a daemon that downloads nothing never spends.
    CURLM *multi = curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ? curl_multi_init() : NULL;
    if (!multi)
        memory_exhausted();
    pthread_mutex_lock(&downloader->lock);
    downloader->multi = multi;
    pthread_mutex_unlock(&downloader->lock);

    for (int count;;) {
        start_admitted(downloader);
        curl_multi_poll(multi, NULL, 0, downloader->running.count ? PACE_CHECK_MS : IDLE_WAIT_MS,
                        NULL);
        curl_multi_perform(multi, &count);
        end_finished(downloader);
    }
    return NULL;
}

static struct lane *lane_for(struct downloader *downloader, const char *server)
{
    VECTOR_FOR (lane, &downloader->lanes) {
        if (strcmp((*lane)->server, server) == 0)
            return *lane;
    }
    struct lane *lane = NEW(struct lane);
    lane->server = memory_copy_text(server);
    VECTOR_PUSH(&downloader->lanes, lane);
    return lane;
}

void downloader_add(struct downloader *downloader, struct download *download)
{
    LOCK_SCOPE(&downloader->lock);
    download->transfer = (struct transfer){.sources = download->sources,
                                           .source = download->source,
                                           .module = download->module,
                                           .scratch = download->scratch,
                                           .file = TEMPFILE_NONE};
    download->lane = lane_for(downloader, download->source->shown);
    download->lane->width = download->sources->settings.transfer.per_server;
    heap_push(&download->lane->waiting, &download->turn);
    if (!downloader->has_thread)
        downloader->has_thread = thread_start(run, downloader);
    else if (downloader->multi)
        curl_multi_wakeup(downloader->multi);
}

void downloader_promote(struct downloader *downloader, struct download *download, uint64_t weight)
{
    LOCK_SCOPE(&downloader->lock);
    if (download->lane)
        heap_promote(&download->lane->waiting, &download->turn, weight);
}

void downloader_describe(struct downloader *downloader, const struct download *download,
                         struct download_progress *progress)
{
    (void)downloader;
    const struct transfer *transfer = &download->transfer;
    progress->received = transfer->received;
    progress->expected = transfer->expected;
    if (transfer->answered)
        snprintf(progress->text, sizeof(progress->text), "downloading from %s (%.1f MB so far)",
                 download->source->shown, (double)progress->received / 1e6);
    else
        snprintf(progress->text, sizeof(progress->text), "waiting to download from %s%s",
                 download->source->shown, transfer->started ? ", which has not answered" : "");
}
