#include "client/client.h"

#include <stdio.h>
#include <strings.h>
#include <sys/random.h>
#include <unistd.h>

#define OPTIONS_SIZE_LIMIT (4 * KIB)

static const char *usable_program(struct arena *arena, const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    return real && access(real, X_OK) == 0 ? arena_text(arena, bytes_of(real)) : NULL;
}

// A program that cannot be found is an error only if a daemon has to be started.
static const char *find_program(struct arena *arena, const char *name)
{
    const char *found = strchr(name, '/') ? usable_program(arena, name) : NULL;
    const char *folders = strchr(name, '/') ? "" : environment_variable("PATH", "");
    while (!found && *folders) {
        int length = (int)strcspn(folders, ":");
        AUTO_FREE char *path = memory_printf("%.*s/%s", length, folders, name);
        found = usable_program(arena, path);
        folders += length + (folders[length] == ':');
    }
    return found ? found : arena_text(arena, bytes_of(name));
}

static enum status choose_server(struct symd_client *client, const char *url, struct error *err)
{
    bool has_scheme = strstr(url, "://") != NULL;
    if (has_scheme && strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0)
        return FAIL(err, STATUS_USAGE, "the server's URL must start with http:// or https://");
    size_t length = strlen(url);
    client->options.server = arena_printf(&client->arena, "%s%.*s", has_scheme ? "" : "http://",
                                          (int)(length - (url[length - 1] == '/')), url);
    return STATUS_OK;
}

// An older caller's options lack the last fields, and a newer one's have some that we do not know.
static enum status copy_options(const struct symd_options *given, struct error *err,
                                struct symd_options *options)
{
    if (given->size == 0 || given->size > OPTIONS_SIZE_LIMIT ||
        given->size % _Alignof(struct symd_options) != 0)
        return FAIL(err, STATUS_USAGE, "set symd_options.size to sizeof(struct symd_options)");
    for (size_t at = sizeof(*options); at < given->size; at++) {
        if (((const uint8_t *)given)[at] != 0)
            return FAIL(err, STATUS_UNSUPPORTED,
                        "an option is set that needs a newer libsymd than " SYMD_VERSION);
    }
    memcpy(options, given, MIN(given->size, sizeof(*options)));
    return STATUS_OK;
}

static enum status set_up(struct symd_client *client, const struct symd_options *given,
                          struct error *err)
{
    struct symd_options *options = &client->options;
    if (given)
        TRY(copy_options(given, err, options));
    if (getrandom(&client->asker, sizeof(client->asker), GRND_NONBLOCK) < 0)
        client->asker = (uint64_t)wall_clock_now() ^ (uint64_t)getpid() << 40;
    client->environment = environment_capture(&client->arena, options->symbol_path);
    environment_choose_config(&client->environment, &client->arena, options->config_file);

    const char *server = options->server ? options->server : getenv("SYMD_SERVER");
    if (server && *server)
        return choose_server(client, server, err);
    options->server = NULL;
    options->program = find_program(&client->arena, options->program ? options->program : "symd");
    client->build = local_build_of(options->program);
    return local_cache_dir(options->cache_dir, &client->environment, &client->arena, err,
                           &options->cache_dir);
}

struct symd_client *symd_client_create(const struct symd_options *options, struct symd_error *error)
{
    struct symd_client *client = NEW(struct symd_client);
    struct error err;
    if (set_up(client, options, &err) == STATUS_OK)
        return client;
    if (error)
        snprintf(error->message, sizeof(error->message), "%s", err.message);
    symd_client_destroy(client);
    return NULL;
}

void symd_client_destroy(struct symd_client *client)
{
    if (client)
        arena_deinit(&client->arena);
    free(client);
}
