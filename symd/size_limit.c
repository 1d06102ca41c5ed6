#include "symd/size_limit.h"

#include "base/thread.h"

#include <stdio.h>
#include <unistd.h>

#define SETTER_LINK "max-size-from"

struct size_limit {
    pthread_mutex_t lock;
    struct cache *cache;
    int folder;
    char setter[PATH_MAX]; // Or empty.
};

static uint64_t limit_in(const char *file)
{
    SCOPED(config_deinit) struct config config = config_defaults();
    struct environment environment = environment_capture(&config.arena, NULL);
    environment_choose_config(&environment, &config.arena, access(file, F_OK) == 0 ? file : "");
    // Nothing is evicted on a guess while the file has a fault in it.
    return config_read(&config, &environment, &(struct error){""}) == STATUS_OK ? config.cache_size
                                                                                : INT64_MAX;
}

struct size_limit *size_limit_create(struct cache *cache, int folder, const struct config *starter)
{
    struct size_limit *limit = NEW(struct size_limit);
    pthread_mutex_init(&limit->lock, NULL);
    limit->cache = cache;
    limit->folder = folder;
    (void)!readlinkat(folder, SETTER_LINK, limit->setter, sizeof(limit->setter) - 1);
    if (starter->sets_cache_size)
        size_limit_follow(limit, starter);
    else
        cache_set_size_limit(cache, limit_in(limit->setter));
    return limit;
}

void size_limit_follow(struct size_limit *limit, const struct config *config)
{
    LOCK_SCOPE(&limit->lock);
    bool is_setter = *config->file && strcmp(limit->setter, config->file) == 0;
    if (config->sets_cache_size && !is_setter) {
        snprintf(limit->setter, sizeof(limit->setter), "%s", config->file);
        unlinkat(limit->folder, SETTER_LINK, 0);
        (void)!symlinkat(config->file, limit->folder, SETTER_LINK);
    }
    if (config->sets_cache_size)
        cache_set_size_limit(limit->cache, config->cache_size);
    else if (is_setter)
        cache_set_size_limit(limit->cache, config_defaults().cache_size);
}
