#include "base/environment.h"

#include <stdlib.h>

const char *environment_variable(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

static const char *first_set(const char *const *names)
{
    const char *value = NULL;
    for (; *names && !value; names++)
        value = environment_variable(*names, NULL);
    return value ? value : "";
}

#define FIRST_SET(...) first_set((const char *const[]){__VA_ARGS__, NULL})

struct environment environment_capture(struct arena *arena, const char *symbol_path)
{
    AUTO_FREE char *folder = realpath(".", NULL);
    struct environment own = {{
        [ENVIRONMENT_ALT_SYMBOL_PATH] = symbol_path ? "" : FIRST_SET("_NT_ALT_SYMBOL_PATH"),
        [ENVIRONMENT_SYMBOL_PATH] = symbol_path ? symbol_path : FIRST_SET("_NT_SYMBOL_PATH"),
        [ENVIRONMENT_FOLDER] = folder ? folder : "/nonexistent",
        [ENVIRONMENT_HOME] = FIRST_SET("HOME"),
        // As curl reads them: it leaves out HTTP_PROXY, which a web request can set.
        [ENVIRONMENT_HTTP_PROXY] = FIRST_SET("http_proxy", "all_proxy", "ALL_PROXY"),
        [ENVIRONMENT_HTTPS_PROXY] =
            FIRST_SET("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"),
        [ENVIRONMENT_DEBUGINFOD_URLS] = "",
        [ENVIRONMENT_CONFIG_FILE] = "",
        [ENVIRONMENT_NO_PROXY] = FIRST_SET("no_proxy", "NO_PROXY"),
    }};
    own.items[ENVIRONMENT_CA_FILE] =
        environment_path(&own, arena, FIRST_SET("CURL_CA_BUNDLE", "SSL_CERT_FILE"));
    own.items[ENVIRONMENT_CA_FOLDER] = environment_path(&own, arena, FIRST_SET("SSL_CERT_DIR"));
    for (size_t i = 0; i < ENVIRONMENT_ITEM_COUNT; i++)
        own.items[i] = arena_text(arena, bytes_of(own.items[i]));
    return own;
}

const char *environment_path(const struct environment *environment, struct arena *arena,
                             const char *path)
{
    const char *home = environment->items[ENVIRONMENT_HOME];
    const char *folder = environment->items[ENVIRONMENT_FOLDER];
    if (path[0] == '/' || path[0] == '\0')
        return arena_text(arena, bytes_of(path));
    if (path[0] == '~' && (path[1] == '/' || path[1] == '\0') && home[0] == '/')
        return arena_printf(arena, "%s%s", home, path + 1);
    if (strcmp(path, ".") == 0)
        return arena_text(arena, bytes_of(folder));
    return arena_printf(arena, "%s/%s", strcmp(folder, "/") == 0 ? "" : folder,
                        strncmp(path, "./", 2) == 0 ? path + 2 : path);
}
