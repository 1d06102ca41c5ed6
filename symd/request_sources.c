#include "symd/request_sources.h"

bool request_sources_are_own(const struct environment *environment)
{
    return environment_has_symbol_path(environment) ||
           *environment->items[ENVIRONMENT_DEBUGINFOD_URLS] ||
           *environment->items[ENVIRONMENT_CONFIG_FILE];
}

enum status request_sources(const struct baseline *baseline, const struct environment *environment,
                            struct error *err, struct sources **sources)
{
    if (!request_sources_are_own(environment)) {
        // Token files are read again, since tokens expire long before a daemon does.
        *sources = config_sources(baseline->config, &baseline->environment);
        return STATUS_OK;
    }
    SCOPED(config_deinit) struct config config = *baseline->config;
    config.arena = (struct arena){0};
    config.file = "";
    config.symbol_path = NULL;
    config.sets_cache_size = false;
    TRY(config_read(&config, environment, err));
    if (baseline->size_limit)
        size_limit_follow(baseline->size_limit, &config);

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
