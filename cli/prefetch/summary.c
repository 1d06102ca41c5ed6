#include "cli/prefetch/summary.h"

#include "base/json.h"
#include "base/text.h"
#include "index/outcome.h"
#include "report/page.h"

#include <stdio.h>

#define WIDEST_NAME 40

static const struct {
    const char *name, *words, *heading;
} states[FETCH_STATE_COUNT] = {
    [FETCH_FETCHED] = {"fetched", "fetched", "Fetched"},
    [FETCH_CACHED] = {"cached", "cached already", "Cached already"},
    [FETCH_LOCAL] = {"local", "with the input",
                     "With the input (in it or beside it, and not in the cache)"},
    [FETCH_MISSING] = {"missing", "missing", "Missing"},
};

static const char *status_name(const struct fetched_module *module)
{
    return symbol_status_name((enum symbol_status)module->status);
}

static struct page_word size_word(uint64_t bytes)
{
    struct page_word word;
    if (bytes < 1000000)
        snprintf(word.text, sizeof(word.text), "%.1f kB", (double)bytes / 1e3);
    else
        snprintf(word.text, sizeof(word.text), "%.1f MB", (double)bytes / 1e6);
    return word;
}

static void add_clean(struct buffer *out, const char *text)
{
    text_add_clean(out, bytes_of(text));
}

static void write_row(const struct fetched_module *module, size_t name_width, struct buffer *out)
{
    buffer_printf(out, "  %s", module->name);
    int gap = (int)(name_width - MIN(text_width(bytes_of(module->name)), name_width)) + 2;
    uint64_t size = 0;
    for (size_t i = 0; i < module->file_count; i++)
        size += module->files[i].size;
    if (size > 0) {
        buffer_printf(out, "%*s%9s", gap, "", size_word(size).text);
        gap = 2;
    }
    if (*module->source) {
        buffer_printf(out, "%*s", gap, "");
        add_clean(out, module->source);
        gap = 2;
    }
    if (module->is_image_only || module->status != SYMD_FOUND) {
        buffer_printf(out, "%*s%s", gap, "", module->is_image_only ? "image only; " : "");
        if (module->status != SYMD_FOUND)
            buffer_printf(out, "%s: ", status_name(module));
        add_clean(out, module->detail);
    }
    buffer_add_u8(out, '\n');
}

static size_t write_section(const struct summary *summary, enum fetch_state state,
                            struct buffer *out)
{
    size_t count = 0, name_width = 0;
    VECTOR_FOR (module, &summary->fetched->modules)
        name_width = MAX(name_width, MIN(text_width(bytes_of(module->name)), WIDEST_NAME));
    VECTOR_FOR (module, &summary->fetched->modules) {
        if (module->state != state)
            continue;
        if (count++ == 0)
            buffer_printf(out, "%s\n", states[state].heading);
        write_row(module, name_width, out);
    }
    buffer_add_text(out, count > 0 ? "\n" : "");
    return count;
}

static void write_totals(const struct summary *summary, const size_t *counts, struct buffer *out)
{
    const struct fetched *fetched = summary->fetched;
    buffer_add_text(out, page_things(fetched->modules.count, "module").text);
    for (enum fetch_state state = 0; state < FETCH_STATE_COUNT; state++) {
        if (counts[state] > 0 || state != FETCH_LOCAL)
            buffer_printf(out, "%s %s %s", state == 0 ? ":" : ",", page_count(counts[state]).text,
                          states[state].words);
    }
    size_t image_only = 0;
    VECTOR_FOR (module, &fetched->modules)
        image_only += module->is_image_only;
    if (image_only > 0)
        buffer_printf(out, "; only the image for %s", page_count(image_only).text);

    uint64_t size = 0;
    VECTOR_FOR (file, &fetched->files)
        size += (*file)->size;
    buffer_printf(out, ".\n%s pinned", page_things(fetched->files.count, "file").text);
    if (size > 0)
        buffer_printf(out, " (%s)", size_word(size).text);
    if (summary->bundle) {
        buffer_add_text(out, " and packed into ");
        add_clean(out, summary->bundle);
    }
    if (fetched->neighbours.count > 0)
        buffer_printf(out, ", with %s from beside the input",
                      page_things(fetched->neighbours.count, "file").text);
    buffer_add_text(out, ".\n");
}

void summary_write_text(const struct summary *summary, struct report_sink *sink)
{
    struct buffer *out = &sink->pending;
    size_t counts[FETCH_STATE_COUNT];
    for (enum fetch_state state = 0; state < FETCH_STATE_COUNT; state++)
        counts[state] = write_section(summary, state, out);
    write_totals(summary, counts, out);
    if (summary->counts.skipped + summary->counts.unreadable > 0)
        buffer_printf(out, "Skipped in folders: %s of other kinds, %s that cannot be read.\n",
                      page_things(summary->counts.skipped, "file").text,
                      page_count(summary->counts.unreadable).text);
}

static void text_or_null(struct json_writer *json, const char *key, const char *text)
{
    json_text(json, key, *text ? text : NULL);
}

static void write_module(const struct fetched_module *module, struct json_writer *json)
{
    json_open_object(json, NULL);
    json_text(json, "module", module->name);
    text_or_null(json, "debug_file", module->debug_file);
    text_or_null(json, "debug_id", module->debug_id);
    text_or_null(json, "code_id", module->code_id);
    json_text(json, "state", states[module->state].name);
    json_text(json, "status", status_name(module));
    json_bool(json, "image_only", module->is_image_only);
    text_or_null(json, "source", module->source);
    text_or_null(json, "detail", module->detail);
    json_open_array(json, "files");
    for (const struct pinned_file *file = module->files;
         file && file < module->files + module->file_count; file++) {
        json_open_object(json, NULL);
        json_text(json, "name", file->key.name);
        json_text(json, "id", file->key.id.text);
        if (file->path)
            json_count(json, "bytes", file->size);
        else
            json_null(json, "bytes");
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

void summary_write_json(const struct summary *summary, struct report_sink *sink)
{
    SCOPED(json_writer_destroy) struct json_writer *json = json_writer_create(&sink->pending);
    json_open_object(json, NULL);
    json_open_array(json, "modules");
    VECTOR_FOR (module, &summary->fetched->modules)
        write_module(module, json);
    json_close_array(json);
    json_count(json, "skipped_files", summary->counts.skipped);
    json_count(json, "unreadable_files", summary->counts.unreadable);
    json_text(json, "bundle", summary->bundle);
    json_close_object(json);
    buffer_add_u8(&sink->pending, '\n');
}
