#include "symd/request_sources.h"

#include "base/thread.h"

bool request_sources_are_own(const struct environment *environment)
{
    return environment_has_symbol_path(environment) ||
           *environment->items[ENVIRONMENT_DEBUGINFOD_URLS] ||
           *environment->items[ENVIRONMENT_CONFIG_FILE];
}

// A command that does not mention the limit must not shrink a cache that another has made large.
// So the default comes back only when the file that set the limit no longer does.
static void follow_size_limit(struct cache *cache, const struct config *config)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static char *setter;
    LOCK_SCOPE(&lock);
    if (!config->sets_cache_size && (!setter || strcmp(setter, config->file) != 0))
        return;
    free(setter);
    setter = config->sets_cache_size ? memory_copy_text(config->file) : NULL;
    cache_set_size_limit(cache, config->sets_cache_size ? config->cache_size
                                                        : config_defaults().cache_size);
}

enum status request_sources(const struct baseline *baseline, const struct environment *environment,
                            struct error *err, struct sources **sources)
{
    if (!request_sources_are_own(environment)) {
        // Token files are read again, since tokens expire long before a daemon does.
        *sources = baseline->config->sources.rules
                       ? config_sources(baseline->config, &baseline->environment)
                       : sources_retain(baseline->sources);
        return STATUS_OK;
    }
    SCOPED(config_deinit) struct config config = *baseline->config;
    config.arena = (struct arena){0};
    config.file = "";
    config.symbol_path = NULL;
    config.sets_cache_size = false;
    TRY(config_read(&config, environment, err));
    if (baseline->cache)
        follow_size_limit(baseline->cache, &config);

    struct environment whole = *environment;
    if (!environment_has_symbol_path(&whole) && !config.symbol_path) {
        const struct environment *own = &baseline->sources->environment;
        whole.items[ENVIRONMENT_FOLDER] = own->items[ENVIRONMENT_FOLDER];
        environment_fill_blanks(&whole, &config.network);
        environment_fill_blanks(&whole, own);
    }
    *sources = config_sources(&config, &whole);
    return STATUS_OK;
}
