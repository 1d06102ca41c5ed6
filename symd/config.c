#include "symd/config.h"

#include "base/deadline.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/parallel.h"
#include "base/text.h"
#include "symd/listen.h"

#include <ini.h>
#include <libgen.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#define FILE_SIZE_LIMIT (64 * KIB)
#define COUNT_LIMIT 256
#define SYNTAX_HINT "expected [section] or name = value"

struct config config_defaults(void)
{
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    return (struct config){
        .cache_size = 20 * GIB,
        .sources = {.miss_expiry = 24 * HOUR,
                    .bad_file_expiry = 10 * MINUTE,
                    .folder_timeout = 5 * SECOND,
                    .transfer = {.connect_time = 10 * SECOND,
                                 .first_byte_time = 30 * SECOND,
                                 .low_speed_time = 30 * SECOND,
                                 .low_speed = KIB,
                                 .file_size = 32 * GIB,
                                 .per_server = 16,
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

typedef enum status value_reader(struct config *config, const char *text, struct error *err,
                                 void *target);

static enum status read_text(struct config *config, const char *text, struct error *err,
                             void *target)
{
    (void)err;
    *(const char **)target = arena_text(&config->arena, bytes_of(text));
    return STATUS_OK;
}

static enum status read_address(struct config *config, const char *text, struct error *err,
                                void *target)
{
    struct listen_address address;
    TRY(listen_address_parse(text, err, &address));
    return read_text(config, text, err, target);
}

static enum status read_folder(struct config *config, const char *text, struct error *err,
                               void *target)
{
    if (*text == '\0')
        return FAIL(err, STATUS_USAGE, "name a folder");
    struct environment here = environment_capture(&config->arena, "");
    here.items[ENVIRONMENT_FOLDER] = config->folder;
    *(const char **)target = environment_path(&here, &config->arena, text);
    return STATUS_OK;
}

static enum status read_duration(struct config *config, const char *text, struct error *err,
                                 void *target)
{
    (void)config;
    return duration_parse(text, err, target);
}

static enum status read_timeout(struct config *config, const char *text, struct error *err,
                                void *target)
{
    TRY(read_duration(config, text, err, target));
    return *(int64_t *)target > 0 ? STATUS_OK : FAIL(err, STATUS_USAGE, "it must be more than 0");
}

static enum status read_count(struct config *config, const char *text, struct error *err,
                              void *target)
{
    (void)config;
    uint64_t *count = target;
    if (!text_parse_decimal(bytes_of(text), count) || *count == 0 || *count > COUNT_LIMIT)
        return FAIL(err, STATUS_USAGE, "'%s' is not a number from 1 to %d", text, COUNT_LIMIT);
    return STATUS_OK;
}

static enum status read_size(struct config *config, const char *text, struct error *err,
                             void *target)
{
    (void)config;
    static const char *const units[][3] = {
        {"", "B", "bytes"}, {"K", "KB", "KiB"}, {"M", "MB", "MiB"}, {"G", "GB", "GiB"}};
    char *rest;
    double count = strtod(text, &rest);
    for (size_t i = 0; i < ARRAY_COUNT(units) * 3; i++) {
        double size = count * (double)(UINT64_C(1) << 10 * (i / 3));
        if (text_equal_any_case(text_trim(bytes_of(rest)), units[i / 3][i % 3]) && size >= 1 &&
            size < 0x1p60) {
            *(uint64_t *)target = (uint64_t)size;
            return STATUS_OK;
        }
    }
    return FAIL(err, STATUS_USAGE, "'%s' is not a size; write it like 512M or 4G", text);
}

#define AT(member) offsetof(struct config, member)

static const struct key {
    const char *section, *name;
    value_reader *read;
    size_t offset;
} keys[] = {
    {"server", "listen", read_address, AT(listen)},
    {"server", "idle_exit", read_duration, AT(idle_exit)},
    {"cache", "dir", read_folder, AT(cache_dir)},
    {"cache", "max_size", read_size, AT(cache_size)},
    {"cache", "miss_expiry", read_duration, AT(sources.miss_expiry)},
    {"cache", "bad_file_expiry", read_duration, AT(sources.bad_file_expiry)},
    {"symbols", "path", read_text, AT(symbol_path)},
    {"symbols", "folder_timeout", read_timeout, AT(sources.folder_timeout)},
    {"symbols", "max_file_size", read_size, AT(sources.transfer.file_size)},
    {"downloads", "per_server", read_count, AT(sources.transfer.per_server)},
    {"downloads", "tries", read_count, AT(sources.transfer.tries)},
    {"downloads", "back_off", read_timeout, AT(sources.transfer.back_off)},
    {"downloads", "set_aside", read_timeout, AT(sources.transfer.set_aside_time)},
    {"downloads", "connect_timeout", read_timeout, AT(sources.transfer.connect_time)},
    {"downloads", "first_byte_timeout", read_timeout, AT(sources.transfer.first_byte_time)},
    {"downloads", "low_speed", read_size, AT(sources.transfer.low_speed)},
    {"downloads", "low_speed_time", read_timeout, AT(sources.transfer.low_speed_time)},
    {"workers", "count", read_count, AT(workers.count)},
    {"workers", "timeout", read_timeout, AT(workers.time)},
    {"workers", "memory", read_size, AT(workers.memory)},
    {"workers", "total_memory", read_size, AT(workers.total_memory)},
};

struct reading {
    struct config *config;
    const char *rest;
    int line;
    int set_on_line[ARRAY_COUNT(keys)];
    struct error *err;
    int refused_line;
};

// inih would drop it without a word.
static bool has_text_after_section(const char *line)
{
    char next;
    line += strspn(line, "\xef\xbb\xbf"); // A byte order mark.
    return sscanf(line, " [%*[^]]] %c", &next) == 1 && next != '#' && next != ';';
}

// Feeds inih, which does not tell its handler the line.
static char *next_line(char *to, int room, void *context)
{
    struct reading *reading = context;
    if (*reading->rest == '\0' || reading->refused_line != 0)
        return NULL;
    size_t length = MIN(strcspn(reading->rest, "\r\n"), (size_t)room - 1);
    *(char *)mempcpy(to, reading->rest, length) = '\0';
    reading->rest += length + (reading->rest[length] == '\r');
    reading->rest += *reading->rest == '\n';
    reading->line++;
    if (has_text_after_section(to)) {
        error_set(reading->err, SYNTAX_HINT);
        reading->refused_line = reading->line;
        return NULL;
    }
    return to;
}

static enum status read_value(struct config *config, const struct key *key, const char *value,
                              struct error *err)
{
    // A comment or quotes would become part of a name. The symbol path has ; and " of its own.
    bool is_symbol_path = key->offset == AT(symbol_path);
    if (strstr(value, " #") || strstr(value, "\t#") || (!is_symbol_path && strchr(value, ';')))
        return FAIL(err, STATUS_USAGE, "put the comment on a line of its own");
    if (!is_symbol_path && strchr(value, '"'))
        return FAIL(err, STATUS_USAGE, "write the value without quotes");
    return key->read(config, value, err, (char *)config + key->offset);
}

static enum status apply(struct reading *reading, const char *section, const char *name,
                         const char *value)
{
    struct error *err = reading->err;
    for (size_t i = 0; i < ARRAY_COUNT(keys); i++) {
        const struct key *key = &keys[i];
        if (strcasecmp(name, key->name) != 0)
            continue;
        if (!text_equal_any_case(text_trim(bytes_of(section)), key->section))
            return FAIL(err, STATUS_USAGE, "%s belongs under [%s]", key->name, key->section);
        if (reading->set_on_line[i] != 0)
            return FAIL(err, STATUS_USAGE, "%s is already set on line %d", key->name,
                        reading->set_on_line[i]);
        reading->set_on_line[i] = reading->line;
        enum status status = read_value(reading->config, key, value, err);
        if (status != STATUS_OK)
            error_prefix(err, "%s", key->name);
        return status;
    }
    return FAIL(err, STATUS_USAGE, "'%s' is not a setting", name);
}

static int on_setting(void *context, const char *section, const char *name, const char *value)
{
    struct reading *reading = context;
    if (apply(reading, section, name, value) != STATUS_OK)
        reading->refused_line = reading->line;
    return reading->refused_line == 0;
}

static enum status load_text(const char *path, struct error *err, struct buffer *text)
{
    AUTO_CLOSE int fd = -1;
    uint64_t size;
    TRY(file_open_regular(path, err, &fd, &size));
    if (size > FILE_SIZE_LIMIT)
        return FAIL(err, STATUS_USAGE, "%s is over the limit of %zu bytes", path, FILE_SIZE_LIMIT);
    TRY(file_read_at(fd, buffer_reserve(text, size), size, 0, err));
    text->size = size;
    if (strlen(buffer_text(text)) != size)
        return FAIL(err, STATUS_USAGE, "%s is not UTF-8 text; if it is UTF-16, save it as UTF-8",
                    path);
    return STATUS_OK;
}

enum status config_read(struct config *config, const char *path, struct error *err)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    TRY(load_text(path, err, &text));
    struct environment here = environment_capture(&config->arena, "");
    config->folder =
        dirname(arena_printf(&config->arena, "%s", environment_path(&here, &config->arena, path)));

    // A symbol path is long and has semicolons in it, and people indent their settings.
    ini_allow_inline_comments = false;
    ini_allow_multiline = false;
    ini_use_stack = true;
    ini_max_line = (int)FILE_SIZE_LIMIT + 1;
    struct reading reading = {.config = config, .rest = buffer_text(&text), .err = err};
    int bad_line =
        ini_parse_stream(next_line, &reading, on_setting, &reading) ?: reading.refused_line;
    if (bad_line == 0)
        return STATUS_OK;
    if (bad_line != reading.refused_line)
        error_set(err, SYNTAX_HINT);
    error_prefix(err, "%s:%d", path, bad_line);
    return STATUS_USAGE;
}
