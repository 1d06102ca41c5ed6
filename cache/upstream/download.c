#include "cache/upstream/download.h"

#include "base/thread.h"
#include "cache/upstream/fetch.h"
#include "cache/upstream/route.h"

#include <stdio.h>

#define BUSY_WAIT_MS 20
#define IDLE_WAIT_MS (60 * 60 * 1000)
#define KEPT_CONNECTIONS 256L
#define KEPT_LANES 256

typedef VECTOR(struct download *) download_list;

// The downloads from one server, reached in one way.
struct lane {
    struct cache_key route;
    struct server server;
    struct heap waiting;
    download_list active;
    size_t width;
};

struct downloader {
    pthread_mutex_t lock; // Guards these three, each lane's heap and each download's lane.
    download_list arrivals;
    bool has_thread;
    CURLM *multi;

    VECTOR(struct lane *) lanes; // The thread's alone. Oldest first.
};

struct downloader *downloader_create(void)
{
    struct downloader *downloader = NEW(struct downloader);
    pthread_mutex_init(&downloader->lock, NULL);
    return downloader;
}

static bool is_idle(const struct lane *lane)
{
    return lane->active.count + lane->waiting.nodes.count == 0;
}

static void forget_an_idle_lane(struct downloader *downloader)
{
    struct lane **lanes = downloader->lanes.items;
    for (size_t i = 0; i < downloader->lanes.count; i++) {
        if (!is_idle(lanes[i]))
            continue;
        heap_deinit(&lanes[i]->waiting);
        VECTOR_FREE(&lanes[i]->active);
        free(lanes[i]);
        memmove(&lanes[i], &lanes[i + 1], (--downloader->lanes.count - i) * sizeof(*lanes));
        return;
    }
}

static struct lane *lane_for(struct downloader *downloader, const struct download *download)
{
    struct cache_key route = route_key(download->sources, download->source);
    VECTOR_FOR (lane, &downloader->lanes) {
        if (cache_key_compare(&(*lane)->route, &route) == 0)
            return *lane;
    }
    if (downloader->lanes.count >= KEPT_LANES)
        forget_an_idle_lane(downloader);
    struct lane *lane = NEW(struct lane);
    lane->route = route;
    VECTOR_PUSH(&downloader->lanes, lane);
    return lane;
}

static void take_arrivals(struct downloader *downloader)
{
    LOCK_SCOPE(&downloader->lock);
    VECTOR_FOR (arrival, &downloader->arrivals) {
        struct download *download = *arrival;
        struct lane *lane = download->lane = lane_for(downloader, download);
        lane->width = download->sources->settings.transfer.per_server;
        if (download->refresh && health_refresh(&lane->server.health, download->asker))
            lane->server.tiers_known = lane->server.tiers_fault.until = (struct deadline){0};
        if (download->is_probe) {
            download->fetch = fetch_create(download, &lane->server, downloader->multi);
            VECTOR_PUSH(&lane->active, download);
        } else {
            heap_push(&lane->waiting, &download->turn);
        }
    }
    downloader->arrivals.count = 0;
}

// Returns false if the download has ended, and is gone.
static bool step(struct downloader *downloader, struct download *download)
{
    if (!fetch_step(download->fetch))
        return true;
    fetch_destroy(download->fetch);
    const struct health *health = &download->lane->server.health;
    if (health_is_set_aside(health))
        download->ask_again_at = wall_clock_now() + deadline_left(health->aside);
    pthread_mutex_lock(&downloader->lock);
    download->lane = NULL;
    pthread_mutex_unlock(&downloader->lock);
    download->on_end(download);
    return false;
}

// Those that wait to try again leave their place to others. But when a whole lane's worth does,
// more would only fail too.
static bool has_room(const struct lane *lane)
{
    const struct health *health = &lane->server.health;
    size_t resting = 0;
    VECTOR_FOR (download, &lane->active)
        resting += fetch_is_resting((*download)->fetch);
    size_t width = health->is_on_trial ? 1 : lane->width;
    return health_is_set_aside(health) ||
           (lane->active.count - resting < width && resting <= width - health->is_on_trial);
}

static struct download *next_in_line(struct downloader *downloader, struct lane *lane)
{
    LOCK_SCOPE(&downloader->lock);
    struct heap_node *turn = heap_pop(&lane->waiting);
    return turn ? CONTAINER_OF(turn, struct download, turn) : NULL;
}

static void step_lane(struct downloader *downloader, struct lane *lane)
{
    size_t kept = 0;
    VECTOR_FOR (download, &lane->active) {
        if (step(downloader, *download))
            lane->active.items[kept++] = *download;
    }
    lane->active.count = kept;
    for (struct download *next; has_room(lane) && (next = next_in_line(downloader, lane));) {
        next->fetch = fetch_create(next, &lane->server, downloader->multi);
        if (step(downloader, next))
            VECTOR_PUSH(&lane->active, next);
    }
}

static void move_bytes(CURLM *multi, int wait_ms)
{
    int count;
    curl_multi_poll(multi, NULL, 0, wait_ms, NULL);
    curl_multi_perform(multi, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(multi, &count));) {
        void *transfer;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        transfer_on_done(transfer, message->data.result);
    }
}

static void *run(void *context)
{
    struct downloader *downloader = context;
    // Setting up TLS takes milliseconds, which a daemon that downloads nothing never spends.
    CURLM *multi = curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ? curl_multi_init() : NULL;
    if (!multi)
        memory_exhausted();
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, KEPT_CONNECTIONS);
    pthread_mutex_lock(&downloader->lock);
    downloader->multi = multi;
    pthread_mutex_unlock(&downloader->lock);

    for (;;) {
        bool is_busy = false;
        take_arrivals(downloader);
        VECTOR_FOR (lane, &downloader->lanes) {
            if (!is_idle(*lane))
                step_lane(downloader, *lane);
            is_busy = is_busy || !is_idle(*lane);
        }
        move_bytes(multi, is_busy ? BUSY_WAIT_MS : IDLE_WAIT_MS);
    }
    return NULL;
}

void downloader_add(struct downloader *downloader, struct download *download)
{
    LOCK_SCOPE(&downloader->lock);
    download->file = TEMPFILE_NONE;
    VECTOR_PUSH(&downloader->arrivals, download);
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
    else
        download->turn.weight = MAX(download->turn.weight, weight);
}

void downloader_describe(struct downloader *downloader, const struct download *download,
                         struct download_progress *progress)
{
    (void)downloader;
    static const char *const remarks[] = {
        [DOWNLOAD_QUEUED] = "",
        [DOWNLOAD_ASKING] = ", which has not answered",
        [DOWNLOAD_RESTING] = ", which is to be tried again",
    };
    enum download_phase phase = download->phase;
    progress->received = download->received;
    progress->expected = download->expected;
    if (phase == DOWNLOAD_RECEIVING)
        snprintf(progress->text, sizeof(progress->text), "downloading from %s (%.1f MB so far)",
                 download->source->shown, (double)progress->received / 1e6);
    else
        snprintf(progress->text, sizeof(progress->text), "waiting to download from %s%s",
                 download->source->shown, remarks[phase]);
}
