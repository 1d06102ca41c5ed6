#include "trace/etl/loader.h"

#include "base/parallel.h"

#include <pthread.h>

#define WINDOW_BYTES (2 * MIB)
#define WIDEST_WINDOW 256

// One reader merges and decodes, and it cannot keep more than this many busy.
#define MOST_HELPERS 7

typedef VECTOR(struct etl_batch *) batch_list;

struct etl_loader {
    const struct etl_log *logs;
    const etl_directory *directory;
    size_t window; // How many buffers may be claimed and not yet taken.
    struct buffer reader_scratch;
    pthread_t helpers[MOST_HELPERS];
    size_t helper_count;

    pthread_mutex_t lock; // Guards all below.
    pthread_cond_t has_room, has_batch;
    size_t claimed, taken;
    struct etl_batch *loaded[WIDEST_WINDOW]; // Buffer n's is at n % WIDEST_WINDOW.
    batch_list all, spare;
    bool stopping;
};

static bool can_claim(const struct etl_loader *loader)
{
    return loader->claimed < MIN(loader->directory->count, loader->taken + loader->window);
}

// Called with the lock held, which it drops while it works.
static void load_next(struct etl_loader *loader, struct buffer *scratch)
{
    if (loader->spare.count == 0) {
        VECTOR_PUSH(&loader->spare, NEW(struct etl_batch));
        VECTOR_PUSH(&loader->all, loader->spare.items[0]);
    }
    struct etl_batch *batch = loader->spare.items[--loader->spare.count];
    size_t number = loader->claimed++;
    const struct etl_buffer *buffer = &loader->directory->items[number];

    pthread_mutex_unlock(&loader->lock);
    etl_batch_load(batch, &loader->logs[buffer->log], buffer, scratch);
    pthread_mutex_lock(&loader->lock);

    loader->loaded[number % WIDEST_WINDOW] = batch;
    if (number == loader->taken)
        pthread_cond_signal(&loader->has_batch);
}

static void *help(void *argument)
{
    struct etl_loader *loader = argument;
    SCOPED(buffer_deinit) struct buffer scratch = {0};
    pthread_mutex_lock(&loader->lock);
    while (!loader->stopping) {
        if (can_claim(loader))
            load_next(loader, &scratch);
        else
            pthread_cond_wait(&loader->has_room, &loader->lock);
    }
    pthread_mutex_unlock(&loader->lock);
    return NULL;
}

struct etl_loader *etl_loader_create(const struct etl_log *logs, const etl_directory *directory)
{
    size_t largest = 1;
    VECTOR_FOR (buffer, directory)
        largest = MAX(largest, buffer->used_size);
    size_t helpers = MIN(parallel_thread_count() - 1, MOST_HELPERS);
    size_t window = MAX(WINDOW_BYTES / largest, 2 * (helpers + 1));

    struct etl_loader *loader = NEW(struct etl_loader);
    *loader = (struct etl_loader){
        .logs = logs,
        .directory = directory,
        .window = MIN(window, WIDEST_WINDOW),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_room = PTHREAD_COND_INITIALIZER,
        .has_batch = PTHREAD_COND_INITIALIZER,
    };
    etl_classify_prepare();
    while (loader->helper_count < helpers &&
           pthread_create(&loader->helpers[loader->helper_count], NULL, help, loader) == 0)
        loader->helper_count++;
    return loader;
}

void etl_loader_destroy(struct etl_loader **owner)
{
    struct etl_loader *loader = *owner;
    pthread_mutex_lock(&loader->lock);
    loader->stopping = true;
    pthread_cond_broadcast(&loader->has_room);
    pthread_mutex_unlock(&loader->lock);
    for (size_t i = 0; i < loader->helper_count; i++)
        pthread_join(loader->helpers[i], NULL);

    VECTOR_FOR (batch, &loader->all) {
        etl_batch_deinit(*batch);
        free(*batch);
    }
    VECTOR_FREE(&loader->all);
    VECTOR_FREE(&loader->spare);
    buffer_deinit(&loader->reader_scratch);
    free(loader);
    *owner = NULL;
}

struct etl_batch *etl_loader_take(struct etl_loader *loader)
{
    pthread_mutex_lock(&loader->lock);
    struct etl_batch **slot = &loader->loaded[loader->taken % WIDEST_WINDOW];
    while (!*slot) {
        if (can_claim(loader))
            load_next(loader, &loader->reader_scratch);
        else
            pthread_cond_wait(&loader->has_batch, &loader->lock);
    }
    struct etl_batch *batch = *slot;
    *slot = NULL;
    loader->taken++;
    // Waking a thread costs about as much as loading a buffer, so let some room build up first.
    if (loader->claimed - loader->taken <= loader->window / 2)
        pthread_cond_broadcast(&loader->has_room);
    pthread_mutex_unlock(&loader->lock);
    return batch;
}

void etl_loader_give_back(struct etl_loader *loader, struct etl_batch *batch)
{
    pthread_mutex_lock(&loader->lock);
    VECTOR_PUSH(&loader->spare, batch);
    pthread_mutex_unlock(&loader->lock);
}
