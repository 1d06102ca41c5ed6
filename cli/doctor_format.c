#include "base/deadline.h"
#include "base/text.h"
#include "cli/doctor.h"
#include "cli/progress.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define LABEL_WIDTH 14

// On a terminal the text breaks between words, so that a URL can still be copied whole.
static void add_wrapped(struct buffer *out, const char *text)
{
    size_t columns = terminal_columns(STDOUT_FILENO), used = LABEL_WIDTH;
    while (*text) {
        size_t gap = strspn(text, " ");
        struct bytes word = {(const uint8_t *)text + gap, strcspn(text + gap, " ")};
        bool breaks = columns > 0 && used > LABEL_WIDTH && used + gap + text_width(word) > columns;
        buffer_printf(out, "%s%*s", breaks ? "\n" : "", breaks ? LABEL_WIDTH : (int)gap, "");
        buffer_add(out, word.data, word.size);
        used = (breaks ? LABEL_WIDTH : used + gap) + text_width(word);
        text += gap + word.size;
    }
}

// A label, then text from outside, which is cleaned.
PRINTF_LIKE(3, 4)
static void add_row(struct buffer *out, const char *label, const char *format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    buffer_printf(out, "%-*s", LABEL_WIDTH, label);
    SCOPED(buffer_deinit) struct buffer clean = {0};
    text_add_clean(&clean, bytes_of(text));
    add_wrapped(out, buffer_text(&clean));
    buffer_add_u8(out, '\n');
}

static void add_time(struct buffer *out, int64_t time)
{
    double seconds = duration_seconds(time);
    if (time < SECOND)
        buffer_printf(out, time < 10 * MILLISECOND ? "%.1f ms" : "%.0f ms", seconds * 1000);
    else if (time < 2 * MINUTE)
        buffer_printf(out, time < 10 * SECOND ? "%.1f s" : "%.0f s", seconds);
    else if (time < 2 * HOUR)
        buffer_printf(out, "%.0f min", seconds / 60);
    else
        buffer_printf(out, "%.0f h", seconds / 3600);
}

static void add_check(struct buffer *out, const struct wire_check *check)
{
    static const char *const labels[HEALTH_COUNT] = {"", "  ok", "  PROBLEM"};
    if (!*check->text)
        return;
    SCOPED(buffer_deinit) struct buffer text = {0};
    buffer_add_text(&text, check->text);
    if (check->is_remembered) {
        buffer_add_text(&text, " (remembered)");
    } else if (check->latency > 0) {
        buffer_add_text(&text, " (");
        add_time(&text, check->latency);
        buffer_add_text(&text, ", just now)");
    }
    if (check->ask_again_in > 0) {
        bool is_fault = strcmp(check->status, "unreachable") == 0;
        buffer_add_text(&text, is_fault ? "; set aside for " : "; will be asked again in ");
        add_time(&text, check->ask_again_in);
    }
    add_row(out, labels[check->health], "%s", buffer_text(&text));
    if (*check->advice)
        add_row(out, "  next", "%s", check->advice);
}

static void add_cache(struct buffer *out, const struct doctor_report *report)
{
    add_row(out, "Cache", "%s", *report->cache.place ? report->cache.place : "the server's");
    SCOPED(buffer_deinit) struct buffer sizes = {0};
    if (report->checkup.cache_limit > 0) {
        text_add_size(&sizes, report->checkup.cache_size);
        buffer_add_text(&sizes, " used of ");
        text_add_size(&sizes, report->checkup.cache_limit);
    }
    if (report->free_space > 0) {
        buffer_add_text(&sizes, sizes.size > 0 ? ", " : "");
        text_add_size(&sizes, report->free_space);
        buffer_add_text(&sizes, " free on its disk");
    }
    if (sizes.size > 0)
        add_row(out, "", "%s", buffer_text(&sizes));
    add_check(out, &report->cache);
}

// Every URL brings the cache with it. That is worth a row only if it tells something.
static bool is_shown(const struct wire_checkup *checkup, size_t nth)
{
    const struct wire_source *source = &checkup->sources[nth];
    bool tells = *source->place || *source->written;
    for (size_t i = nth + 1; i < MIN(source->last_filler, checkup->source_count); i++)
        tells |= checkup->sources[i].place[0] == '/';
    return tells;
}

static size_t count_shown(const struct wire_checkup *checkup, size_t end)
{
    size_t count = 0;
    for (size_t i = 0; i < MIN(end, checkup->source_count); i++)
        count += is_shown(checkup, i);
    return count;
}

static void add_heading(struct buffer *out, const struct wire_checkup *checkup, size_t nth)
{
    const struct wire_source *source = &checkup->sources[nth];
    char label[32];
    snprintf(label, sizeof(label), "%zu %s", count_shown(checkup, nth + 1), source->kind);
    add_row(out, label, "%s", *source->place ? source->place : "symd's own");
}

static void add_fact(struct buffer *out, const char *lead, const char *fact)
{
    if (*fact)
        add_row(out, "", "%s %s", lead, fact);
}

static void add_source(struct buffer *out, const struct wire_checkup *checkup, size_t nth)
{
    const struct wire_source *source = &checkup->sources[nth];
    add_heading(out, checkup, nth);
    add_fact(out, "in place of", source->written);
    size_t first = count_shown(checkup, nth + 1) + 1,
           last = count_shown(checkup, source->last_filler);
    if (last == first)
        add_row(out, "", "gets a copy of what %zu finds", first);
    else if (last > first)
        add_row(out, "", "gets a copy of what %zu to %zu find", first, last);
    add_fact(out, "logs in with", source->login);
    add_fact(out, "through the proxy", source->proxy);
    add_fact(out, "trusts the CA in", source->authority);
    if (source->is_trusted)
        add_row(out, "", "may be asked for private names");
    add_check(out, &source->probe);
}

static void add_path(struct buffer *out, const struct doctor_report *report)
{
    const struct wire_checkup *checkup = &report->checkup;
    const char *origin = checkup->source_count > 0 ? checkup->sources[0].origin : "";
    buffer_add_u8(out, '\n');
    add_row(out, "Symbol path", "%s%s", *origin ? "from " : "", *origin ? origin : "none");
    add_check(out, &report->path);
    for (size_t i = 0; i < checkup->warning_count; i++)
        add_row(out, "  PROBLEM", "%s", checkup->warnings[i]);
    for (size_t i = 0; i < checkup->source_count; i++) {
        if (strcmp(origin, checkup->sources[i].origin) != 0) {
            origin = checkup->sources[i].origin;
            add_row(out, "Then", "from %s", origin);
        }
        if (is_shown(checkup, i))
            add_source(out, checkup, i);
    }
}

// An answer that is no fault, such as a miss, would read oddly beside "ok".
static void add_answer(struct buffer *out, const struct wire_check *answer)
{
    struct wire_check shown = *answer;
    if (shown.health == HEALTH_OK && strcmp(shown.status, "found") != 0)
        shown.health = HEALTH_UNCHECKED;
    if (!strstr(shown.text, shown.place))
        add_fact(out, "at", shown.place);
    add_check(out, &shown);
}

static void add_module(struct buffer *out, const struct wire_checkup *checkup)
{
    buffer_add_u8(out, '\n');
    add_row(out, "Module", "%s", checkup->module);
    add_row(out, "Cached", "%s", checkup->cached.text);
    add_fact(out, "at", checkup->cached.place);
    for (size_t i = 0; i < checkup->source_count; i++) {
        if (*checkup->sources[i].module.text) {
            add_heading(out, checkup, i);
            add_answer(out, &checkup->sources[i].module);
        }
    }
    add_row(out, "In all", "%s", checkup->verdict.text);
    if (*checkup->verdict.advice)
        add_row(out, "  next", "%s", checkup->verdict.advice);
}

void doctor_format_text(const struct doctor_report *report, struct buffer *out)
{
    const struct wire_checkup *checkup = &report->checkup;
    add_row(out, "Config", "%s", *report->config_file ? report->config_file : "no file");
    add_cache(out, report);
    add_row(out, "Daemon", "%s", *report->daemon.place ? report->daemon.place : "your own");
    add_check(out, &report->daemon);

    add_path(out, report);
    if (*checkup->module)
        add_module(out, checkup);

    size_t problems = doctor_count_problems(report);
    if (problems == 0)
        buffer_add_text(out, "\nNo problems found.\n");
    else
        buffer_printf(out, "\n%zu problem%s found.\n", problems, problems == 1 ? "" : "s");
}

static void add_count_or_null(struct json_writer *json, const char *key, bool is_known,
                              uint64_t count)
{
    if (is_known)
        json_count(json, key, count);
    else
        json_null(json, key);
}

void doctor_format_json(const struct doctor_report *report, struct buffer *out)
{
    SCOPED(json_writer_destroy) struct json_writer *json = json_writer_create(out);
    json_open_object(json, NULL);
    json_count(json, "problems", doctor_count_problems(report));
    json_text(json, "config_file", *report->config_file ? report->config_file : NULL);
    wire_check_add_json(json, "cache", &report->cache);
    add_count_or_null(json, "cache_bytes", report->checkup.cache_limit > 0,
                      report->checkup.cache_size);
    add_count_or_null(json, "cache_limit_bytes", report->checkup.cache_limit > 0,
                      report->checkup.cache_limit);
    add_count_or_null(json, "free_bytes", report->free_space > 0, report->free_space);
    wire_check_add_json(json, "daemon", &report->daemon);
    wire_check_add_json(json, "path", &report->path);
    wire_checkup_add_json(json, &report->checkup);
    json_close_object(json);
    buffer_add_u8(out, '\n');
}
