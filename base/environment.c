#include "base/environment.h"

#include <stdlib.h>
#include <sys/stat.h>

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

// A file that is there but cannot be read is named all the same, so that it is complained of.
static const char *usual_config_file(struct arena *arena, const char *home)
{
    const char *folder = FIRST_SET("XDG_CONFIG_HOME");
    if (folder[0] != '/' && home[0] != '/')
        return "";
    const char *file = folder[0] == '/' ? arena_printf(arena, "%s/symd/symd.conf", folder)
                                        : arena_printf(arena, "%s/.config/symd/symd.conf", home);
    struct stat facts;
    return lstat(file, &facts) == 0 ? file : "";
}

struct environment environment_capture(struct arena *arena, const char *symbol_path)
{
    AUTO_FREE char *folder = realpath(".", NULL);
    struct environment own = {{
        [ENVIRONMENT_ALT_SYMBOL_PATH] = symbol_path ? "" : FIRST_SET("_NT_ALT_SYMBOL_PATH"),
        [ENVIRONMENT_SYMBOL_PATH] = symbol_path ? symbol_path : FIRST_SET("_NT_SYMBOL_PATH"),
        [ENVIRONMENT_FOLDER] = folder ? folder : "/nonexistent",
        [ENVIRONMENT_HOME] = FIRST_SET("HOME"),
        // As curl reads them: it leaves out HTTP_PROXY, which a web request can set.
        [ENVIRONMENT_HTTP_PROXY] =
            FIRST_SET("_NT_SYMBOL_PROXY", "http_proxy", "all_proxy", "ALL_PROXY"),
        [ENVIRONMENT_HTTPS_PROXY] =
            FIRST_SET("_NT_SYMBOL_PROXY", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"),
        [ENVIRONMENT_DEBUGINFOD_URLS] = symbol_path ? "" : FIRST_SET("DEBUGINFOD_URLS"),
        [ENVIRONMENT_NO_PROXY] = FIRST_SET("no_proxy", "NO_PROXY"),
    }};
    own.items[ENVIRONMENT_CA_FILE] =
        environment_path(&own, arena, FIRST_SET("CURL_CA_BUNDLE", "SSL_CERT_FILE"));
    own.items[ENVIRONMENT_CA_FOLDER] = environment_path(&own, arena, FIRST_SET("SSL_CERT_DIR"));
    environment_choose_config(&own, arena,
                              environment_variable("SYMD_CONFIG", NULL)
                                  ?: usual_config_file(arena, own.items[ENVIRONMENT_HOME]));
    for (size_t i = 0; i < ENVIRONMENT_ITEM_COUNT; i++)
        own.items[i] = arena_text(arena, bytes_of(own.items[i]));
    // An empty path was chosen, so that of a file or a daemon must not take its place.
    if (symbol_path && !environment_has_symbol_path(&own))
        own.items[ENVIRONMENT_SYMBOL_PATH] = ";";
    return own;
}

void environment_choose_config(struct environment *environment, struct arena *arena,
                               const char *file)
{
    if (file)
        environment->items[ENVIRONMENT_CONFIG_FILE] =
            strcmp(file, "/dev/null") == 0 ? "" : environment_path(environment, arena, file);
}

bool environment_has_symbol_path(const struct environment *environment)
{
    return *environment->items[ENVIRONMENT_SYMBOL_PATH] ||
           *environment->items[ENVIRONMENT_ALT_SYMBOL_PATH];
}

void environment_fill_blanks(struct environment *environment, const struct environment *other)
{
    for (size_t i = 0; i < ENVIRONMENT_ITEM_COUNT; i++) {
        if (*environment->items[i] == '\0' && other->items[i])
            environment->items[i] = other->items[i];
    }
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
