#include "symd/config_file.h"

#include "base/arena.h"
#include "base/file.h"
#include "base/text.h"

#include <ini.h>
#include <pthread.h>

#define FILE_SIZE_LIMIT (64 * KIB)
#define SYNTAX_HINT "expected [section] or name = value"

struct reading {
    config_line_handler *handle;
    void *context;
    struct arena arena;
    const char *rest;
    struct bytes text; // Of the current line.
    struct config_line line;
    struct error *err;
    int refused_line;
};

static const char *trimmed(struct reading *reading, const uint8_t *start, const uint8_t *end)
{
    return arena_text(&reading->arena, text_trim((struct bytes){start, (size_t)(end - start)}));
}

// inih cuts a section's name short, which a URL cannot bear, and drops what follows it unseen.
static enum status start_section(struct reading *reading)
{
    const uint8_t *start = reading->text.data, *end = start + reading->text.size, *at = start;
    int depth = 0;
    do {
        depth += (*at == '[') - (*at == ']');
    } while (++at < end && depth > 0);
    const char *after = trimmed(reading, at, end);
    if (depth > 0 || (*after != '\0' && *after != '#' && *after != ';'))
        return FAIL(reading->err, STATUS_USAGE, SYNTAX_HINT);
    reading->line.section = trimmed(reading, start + 1, at - 1);
    reading->line.name = reading->line.value = NULL;
    return reading->handle(reading->context, &reading->line, reading->err);
}

// Feeds inih, which does not tell its handler the line.
static char *next_line(char *to, int room, void *context)
{
    struct reading *reading = context;
    if (*reading->rest == '\0' || reading->refused_line != 0)
        return NULL;
    size_t length = MIN(strcspn(reading->rest, "\r\n"), (size_t)room - 1);
    *(char *)mempcpy(to, reading->rest, length) = '\0';
    reading->text = text_trim((struct bytes){(const uint8_t *)reading->rest, length});
    reading->rest += length + (reading->rest[length] == '\r');
    reading->rest += *reading->rest == '\n';
    reading->line.number++;
    if (bytes_start_with(reading->text, bytes_of("[")) && start_section(reading) != STATUS_OK) {
        reading->refused_line = reading->line.number;
        return NULL;
    }
    return to;
}

static int on_setting(void *context, const char *section, const char *name, const char *value)
{
    (void)section;
    struct reading *reading = context;
    struct bytes text = reading->text;
    reading->line.name = name;
    reading->line.value = value;
    // inih takes the colon of a drive letter for an equals sign.
    const uint8_t *equals = memchr(text.data, '=', text.size);
    if (equals && strlen(name) == 1) {
        reading->line.name = trimmed(reading, text.data, equals);
        reading->line.value = trimmed(reading, equals + 1, text.data + text.size);
    }
    if (reading->handle(reading->context, &reading->line, reading->err) != STATUS_OK)
        reading->refused_line = reading->line.number;
    return reading->refused_line == 0;
}

// A symbol path is long and has semicolons in it, and people indent their settings.
static void set_up_inih(void)
{
    ini_allow_inline_comments = false;
    ini_allow_multiline = false;
    ini_use_stack = true;
    ini_max_line = (int)FILE_SIZE_LIMIT + 1;
}

enum status config_file_read(const char *path, config_line_handler *handle, void *context,
                             struct error *err)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    if (file_read_text(path, FILE_SIZE_LIMIT, err, &text) != STATUS_OK)
        return STATUS_USAGE;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up_inih);
    struct reading reading = {.handle = handle,
                              .context = context,
                              .rest = buffer_text(&text),
                              .line.section = "",
                              .err = err};
    int bad_line =
        ini_parse_stream(next_line, &reading, on_setting, &reading) ?: reading.refused_line;
    arena_deinit(&reading.arena);
    if (bad_line == 0)
        return STATUS_OK;
    if (bad_line != reading.refused_line)
        error_set(err, SYNTAX_HINT);
    error_prefix(err, "%s:%d", path, bad_line);
    return STATUS_USAGE;
}
