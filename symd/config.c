#include "symd/config.h"

#include "base/deadline.h"
#include "base/parallel.h"
#include "base/text.h"
#include "cache/upstream/logins.h"
#include "symd/config_file.h"
#include "symd/config_values.h"

#include <libgen.h>
#include <strings.h>
#include <unistd.h>

struct config config_defaults(void)
{
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    return (struct config){
        .file = "",
        .cache_size = 20 * GIB,
        .sources = {.miss_expiry = 24 * HOUR,
                    .bad_file_expiry = 10 * MINUTE,
                    .folder_timeout = 5 * SECOND,
                    .transfer = {.connect_time = 10 * SECOND,
                                 .first_byte_time = 30 * SECOND,
                                 .low_speed_time = 30 * SECOND,
                                 .low_speed = KIB,
                                 .file_size = 32 * GIB,
                                 .per_server = 32,
                                 .tries = 4,
                                 .back_off = 250 * MILLISECOND,
                                 .set_aside_time = MINUTE}},
        .workers = {.count = MAX(parallel_thread_count(), 4),
                    .time = 5 * MINUTE,
                    .memory = memory / 2,
                    .total_memory = memory / 2},
    };
}

void config_deinit(struct config *config)
{
    arena_deinit(&config->arena);
}

#define AT(member) offsetof(struct config, member)

static const struct key {
    const char *section, *name;
    config_value_reader *read;
    size_t offset; // Under [source], in that section's rule.
} keys[] = {
    {"server", "listen", config_value_address, AT(listen)},
    {"server", "idle_exit", config_value_duration, AT(idle_exit)},
    {"cache", "dir", config_value_path, AT(cache_dir)},
    {"cache", "max_size", config_value_size, AT(cache_size)},
    {"cache", "miss_expiry", config_value_duration, AT(sources.miss_expiry)},
    {"cache", "bad_file_expiry", config_value_duration, AT(sources.bad_file_expiry)},
    {"symbols", "path", config_value_symbol_path, AT(symbol_path)},
    {"symbols", "folder_timeout", config_value_timeout, AT(sources.folder_timeout)},
    {"symbols", "max_file_size", config_value_size, AT(sources.transfer.file_size)},
    {"symbols", "private", config_value_patterns, AT(sources.rules)},
    {"symbols", "pointer_root", config_value_root, AT(sources.rules)},
    {"source", "token_file", config_value_path, offsetof(struct rule, path)},
    {"source", "user", config_value_user, offsetof(struct rule, user)},
    {"source", "trusted", config_value_flag, offsetof(struct rule, is_trusted)},
    {"downloads", "proxy", config_value_proxy, AT(network.items[ENVIRONMENT_HTTP_PROXY])},
    {"downloads", "no_proxy", config_value_text, AT(network.items[ENVIRONMENT_NO_PROXY])},
    {"downloads", "ca_file", config_value_path, AT(network.items[ENVIRONMENT_CA_FILE])},
    {"downloads", "ca_dir", config_value_path, AT(network.items[ENVIRONMENT_CA_FOLDER])},
    {"downloads", "per_server", config_value_count, AT(sources.transfer.per_server)},
    {"downloads", "tries", config_value_count, AT(sources.transfer.tries)},
    {"downloads", "back_off", config_value_timeout, AT(sources.transfer.back_off)},
    {"downloads", "set_aside", config_value_timeout, AT(sources.transfer.set_aside_time)},
    {"downloads", "connect_timeout", config_value_timeout, AT(sources.transfer.connect_time)},
    {"downloads", "first_byte_timeout", config_value_timeout, AT(sources.transfer.first_byte_time)},
    {"downloads", "low_speed", config_value_size, AT(sources.transfer.low_speed)},
    {"downloads", "low_speed_time", config_value_timeout, AT(sources.transfer.low_speed_time)},
    {"workers", "count", config_value_count, AT(workers.count)},
    {"workers", "timeout", config_value_timeout, AT(workers.time)},
    {"workers", "memory", config_value_size, AT(workers.memory)},
    {"workers", "total_memory", config_value_size, AT(workers.total_memory)},
};

struct reading {
    struct config *config;
    const struct rule *inherited; // Where the rules of this file end.
    const char *section;          // Without the URL of a [source].
    struct rule *server;          // Under [source].
    int set_on_line[ARRAY_COUNT(keys)];
};

static bool is_server_key(const struct key *key)
{
    return strcmp(key->section, "source") == 0;
}

static enum status add_rule(struct reading *reading, enum rule_kind kind, const char *subject,
                            struct error *err, struct rule **added)
{
    const struct rule **rules = &reading->config->sources.rules;
    for (const struct rule *rule = *rules; rule != reading->inherited; rule = rule->next) {
        if (rule->kind == kind &&
            (kind == RULE_MOUNT ? strcasecmp : strcmp)(rule->subject, subject) == 0)
            return FAIL(err, STATUS_USAGE, "%s is in this file twice", subject);
    }
    *added = rules_add(rules, &reading->config->arena, kind, subject, "");
    return STATUS_OK;
}

static enum status start_section(struct reading *reading, const char *text, struct error *err)
{
    struct arena *arena = &reading->config->arena;
    size_t length = strcspn(text, " \t");
    reading->section = arena_text(arena, (struct bytes){(const uint8_t *)text, length});
    const char *rest = text + length + strspn(text + length, " \t");
    if (strcasecmp(reading->section, "source") != 0) {
        bool is_known = strcasecmp(text, "mounts") == 0;
        for (size_t i = 0; i < ARRAY_COUNT(keys); i++)
            is_known |= strcasecmp(text, keys[i].section) == 0;
        return is_known ? STATUS_OK
                        : FAIL(err, STATUS_USAGE,
                               "the sections are [symbols], [mounts], [source URL], [downloads], "
                               "[cache], [workers] and [server]");
    }
    for (size_t i = 0; i < ARRAY_COUNT(keys); i++) {
        if (is_server_key(&keys[i]))
            reading->set_on_line[i] = 0;
    }
    const char *scope;
    TRY(login_scope_parse(rest, arena, err, &scope));
    return add_rule(reading, RULE_SERVER, scope, err, &reading->server);
}

// A comment or quotes would become part of a name. The symbol path has ; and " of its own.
static enum status check_value(const char *value, config_value_reader *read, struct error *err)
{
    bool is_symbol_path = read == config_value_symbol_path;
    // Text pasted from a web page has them, and they look like spaces.
    if (strstr(value, "\xc2\xa0"))
        return FAIL(err, STATUS_USAGE, "the value has a no-break space in it; type a plain one");
    if (read == config_value_patterns && strchr(value, ';'))
        return FAIL(err, STATUS_USAGE,
                    "put commas between patterns, and a comment on its own line");
    if (strstr(value, " #") || strstr(value, "\t#") || (!is_symbol_path && strchr(value, ';')))
        return FAIL(err, STATUS_USAGE, "put the comment on a line of its own");
    if (!is_symbol_path && strchr(value, '"'))
        return FAIL(err, STATUS_USAGE, "write the value without quotes");
    return STATUS_OK;
}

static enum status add_mount(struct reading *reading, const struct config_line *line,
                             struct error *err)
{
    const char *prefix = rules_windows_path(&reading->config->arena, line->name);
    if (!prefix)
        return FAIL(err, STATUS_USAGE,
                    "write a mount like D:\\ = /mnt/d or \\\\host\\share = /mnt/share");
    struct rule *mount;
    TRY(check_value(line->value, config_value_path, err));
    TRY(add_rule(reading, RULE_MOUNT, prefix, err, &mount));
    return config_value_path(reading->config, line->value, err, &mount->path);
}

static enum status set_key(struct reading *reading, const struct key *key,
                           const struct config_line *line, struct error *err)
{
    int *set_on_line = &reading->set_on_line[key - keys];
    if (strcasecmp(reading->section, key->section) != 0)
        return FAIL(err, STATUS_USAGE, "%s belongs under [%s%s]", key->name, key->section,
                    is_server_key(key) ? " URL" : "");
    if (*set_on_line != 0 && key->offset != AT(sources.rules))
        return FAIL(err, STATUS_USAGE, "%s is already set on line %d", key->name, *set_on_line);
    *set_on_line = line->number;
    reading->config->sets_cache_size |=
        key->read == config_value_size && key->offset == AT(cache_size);
    char *base = is_server_key(key) ? (char *)reading->server : (char *)reading->config;
    enum status status = check_value(line->value, key->read, err);
    if (status == STATUS_OK)
        status = key->read(reading->config, line->value, err, base + key->offset);
    if (status != STATUS_OK)
        error_prefix(err, "%s", key->name);
    return status;
}

static enum status on_line(void *context, const struct config_line *line, struct error *err)
{
    struct reading *reading = context;
    if (!line->name)
        return start_section(reading, line->section, err);
    for (size_t i = 0; i < ARRAY_COUNT(keys); i++) {
        if (strcasecmp(line->name, keys[i].name) == 0)
            return set_key(reading, &keys[i], line, err);
    }
    if (strcasecmp(reading->section, "mounts") == 0)
        return add_mount(reading, line, err);
    // A token that was pasted on a line of its own may end in an equals sign.
    if (strcasecmp(reading->section, "source") == 0)
        return FAIL(err, STATUS_USAGE,
                    "the settings of a [source] are token_file, user and trusted");
    return FAIL(err, STATUS_USAGE, "'%s' is not a setting", line->name);
}

enum status config_read(struct config *config, const struct environment *environment,
                        struct error *err)
{
    const char *path = environment->items[ENVIRONMENT_CONFIG_FILE];
    if (*path == '\0')
        return STATUS_OK;
    config->file = arena_text(&config->arena, bytes_of(path));
    config->around_file = *environment;
    config->around_file.items[ENVIRONMENT_FOLDER] =
        dirname(arena_text(&config->arena, bytes_of(path)));
    struct reading reading = {.config = config, .inherited = config->sources.rules, .section = ""};
    TRY(config_file_read(path, on_line, &reading, err));
    config->network.items[ENVIRONMENT_HTTPS_PROXY] = config->network.items[ENVIRONMENT_HTTP_PROXY];
    return STATUS_OK;
}

struct sources *config_sources(const struct config *config, const struct environment *environment)
{
    struct environment whole = *environment;
    environment_fill_blanks(&whole, &config->network);
    if (!environment_has_symbol_path(&whole) && config->symbol_path) {
        whole.items[ENVIRONMENT_SYMBOL_PATH] = config->symbol_path;
        whole.items[ENVIRONMENT_FOLDER] = config->symbol_path_folder;
    }
    return sources_create(&whole, &config->sources);
}
