#include "base/deadline.h"
#include "base/text.h"
#include "cli/doctor.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define LABEL_WIDTH 11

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
    text_add_clean(out, bytes_of(text));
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

static void add_size(struct buffer *out, uint64_t size)
{
    if (size < GIB)
        buffer_printf(out, "%.1f MiB", (double)size / (double)MIB);
    else
        buffer_printf(out, "%.1f GiB", (double)size / (double)GIB);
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
        buffer_add_text(&text, " (just now, ");
        add_time(&text, check->latency);
        buffer_add_text(&text, ")");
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
    if (!*report->cache.place)
        return;
    add_row(out, "Cache", "%s", report->cache.place);
    SCOPED(buffer_deinit) struct buffer sizes = {0};
    if (report->has_cache_size) {
        add_size(&sizes, report->cache_size);
        buffer_add_text(&sizes, " used of ");
        add_size(&sizes, report->cache_limit);
    }
    if (report->free_space > 0) {
        buffer_add_text(&sizes, sizes.size > 0 ? ", " : "");
        add_size(&sizes, report->free_space);
        buffer_add_text(&sizes, " free on its disk");
    }
    if (sizes.size > 0)
        add_row(out, "", "%s", buffer_text(&sizes));
    add_check(out, &report->cache);
}

static void add_heading(struct buffer *out, const struct wire_source *source, size_t nth)
{
    char label[32];
    snprintf(label, sizeof(label), "%zu.", nth + 1);
    add_row(out, label, "%s %s", source->kind, *source->place ? source->place : "(symd's own)");
}

static void add_fact(struct buffer *out, const char *lead, const char *fact)
{
    if (*fact)
        add_row(out, "", "%s %s", lead, fact);
}

static void add_source(struct buffer *out, const struct wire_source *source, size_t nth)
{
    add_heading(out, source, nth);
    add_fact(out, "from", source->origin);
    add_fact(out, "in place of", source->written);
    if (source->last_filler == nth + 2)
        add_row(out, "", "gets a copy of what %zu finds", nth + 2);
    else if (source->last_filler > nth + 2)
        add_row(out, "", "gets a copy of what %zu to %" PRIu32 " find", nth + 2,
                source->last_filler);
    add_fact(out, "logs in with", source->login);
    add_fact(out, "through the proxy", source->proxy);
    add_fact(out, "trusts the CA in", source->authority);
    if (source->is_trusted)
        add_row(out, "", "may be asked for private names");
    add_check(out, &source->probe);
}

// An answer that is no fault, such as a miss, would read oddly beside "ok".
static void add_answer(struct buffer *out, const struct wire_check *answer)
{
    struct wire_check shown = *answer;
    if (shown.health == HEALTH_OK && strcmp(shown.status, "found") != 0)
        shown.health = HEALTH_UNCHECKED;
    if (*shown.place)
        add_row(out, "", "at %s", shown.place);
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
            add_heading(out, &checkup->sources[i], i);
            add_answer(out, &checkup->sources[i].module);
        }
    }
    buffer_add_text(out, "In all\n");
    add_check(out, &checkup->verdict);
}

void doctor_format_text(const struct doctor_report *report, struct buffer *out)
{
    const struct wire_checkup *checkup = &report->checkup;
    add_row(out, "Config", "%s", *report->config_file ? report->config_file : "no file");
    add_cache(out, report);
    add_row(out, "Daemon", "%s", *report->daemon.place ? report->daemon.place : "your own");
    add_check(out, &report->daemon);

    buffer_add_text(out, "\nSymbol path\n");
    add_check(out, &report->path);
    for (size_t i = 0; i < checkup->warning_count; i++)
        add_row(out, "  PROBLEM", "%s", checkup->warnings[i]);
    for (size_t i = 0; i < checkup->source_count; i++)
        add_source(out, &checkup->sources[i], i);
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
    add_count_or_null(json, "cache_bytes", report->has_cache_size, report->cache_size);
    add_count_or_null(json, "cache_limit_bytes", report->has_cache_size, report->cache_limit);
    add_count_or_null(json, "free_bytes", report->free_space > 0, report->free_space);
    wire_check_add_json(json, "daemon", &report->daemon);
    wire_check_add_json(json, "path", &report->path);
    wire_checkup_add_json(json, &report->checkup);
    json_close_object(json);
    buffer_add_u8(out, '\n');
}
