// What a process's surroundings say about where files are and how the network is reached.
#pragma once

#include "base/arena.h"

/** Each is text that is empty when it is not set. The order is that in which they are sent. */
enum environment_item {
    ENVIRONMENT_ALT_SYMBOL_PATH,
    ENVIRONMENT_SYMBOL_PATH,
    ENVIRONMENT_FOLDER, // What relative paths are relative to.
    ENVIRONMENT_HOME,
    ENVIRONMENT_HTTP_PROXY,
    ENVIRONMENT_HTTPS_PROXY,
    ENVIRONMENT_NO_PROXY,
    ENVIRONMENT_CA_FILE,
    ENVIRONMENT_CA_FOLDER,
    ENVIRONMENT_DEBUGINFOD_URLS,
    ENVIRONMENT_CONFIG_FILE,
    ENVIRONMENT_ITEM_COUNT,
};

struct environment {
    const char *items[ENVIRONMENT_ITEM_COUNT];
};

/**
 * This process's own, with the user's configuration file if there is one.
 *
 * A `symbol_path` that is not NULL replaces both of its symbol paths and its debuginfod servers.
 */
struct environment environment_capture(struct arena *arena, const char *symbol_path);

/** Names another configuration file, unless `file` is NULL. Empty text or /dev/null is none. */
void environment_choose_config(struct environment *environment, struct arena *arena,
                               const char *file);

bool environment_has_symbol_path(const struct environment *environment);

/** Takes the items that are empty from `other`, whose own may be NULL. */
void environment_fill_blanks(struct environment *environment, const struct environment *other);

/** `path` as an absolute one, with a leading "~/" expanded. Empty text stays empty. */
const char *environment_path(const struct environment *environment, struct arena *arena,
                             const char *path);

/** The value of a variable, or `otherwise` if it is unset or empty. */
const char *environment_variable(const char *name, const char *otherwise);
