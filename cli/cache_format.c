#include "cli/cache_format.h"

#include "base/text.h"

#include <inttypes.h>
#include <unistd.h>

#define ROW "%10s  %-8s  %-6s  %-16s  "

void cache_output_begin(struct cache_output *out, bool as_json)
{
    *out = (struct cache_output){0};
    if (!as_json)
        return;
    out->json = json_writer_create(&out->text);
    json_open_object(out->json, NULL);
    json_open_array(out->json, "entries");
}

// NULL if it has not been read yet, or is an ELF file that only stands in for its debug file.
static const char *quality_of(const struct survey_item *item)
{
    return item->facts.quality == QUALITY_NONE ? NULL : symbol_quality_name(item->facts.quality);
}

static void add_json_entry(struct json_writer *json, const struct survey_item *item,
                           const char *action, const char *detail)
{
    bool is_module = item->kind == ITEM_MODULE;
    time_t seconds = item->last_use / SECOND;
    char time[32];
    strftime(time, sizeof(time), "%FT%TZ", gmtime_r(&seconds, &(struct tm){0}));
    json_open_object(json, NULL);
    json_text(json, "name", is_module ? item->module.name : NULL);
    json_text(json, "id", is_module ? item->module.id.text : item->name);
    json_count(json, "size", item->facts.size);
    json_text(json, "quality", quality_of(item));
    json_bool(json, "has_file", item->has_file);
    json_bool(json, "pinned", item->facts.hold != HOLD_NONE);
    json_bool(json, "added", item->facts.hold == HOLD_ADDED);
    json_text(json, "origin", *item->facts.origin ? item->facts.origin : NULL);
    json_text(json, "last_use", time);
    if (action) {
        json_text(json, "action", action);
        json_text(json, "detail", detail);
    }
    json_close_object(json);
}

static void add_columns(struct cache_output *out, const struct survey_item *item)
{
    static const char *const holds[] = {
        [HOLD_NONE] = "-", [HOLD_PINNED] = "pinned", [HOLD_ADDED] = "added"};
    if (out->entry_count == 0)
        buffer_printf(&out->text, ROW "MODULE AND ORIGIN\n", "SIZE", "QUALITY", "KEPT", "LAST USE");
    time_t seconds = item->last_use / SECOND;
    char time[32];
    strftime(time, sizeof(time), "%F %R", localtime_r(&seconds, &(struct tm){0}));
    SCOPED(buffer_deinit) struct buffer size = {0};
    text_add_size(&size, item->facts.size);
    buffer_printf(&out->text, ROW, buffer_text(&size), quality_of(item) ?: "-",
                  holds[item->facts.hold], time);
}

void cache_output_entry(struct cache_output *out, const struct survey_item *item,
                        const char *action, const char *detail)
{
    if (out->json) {
        add_json_entry(out->json, item, action, detail);
        return;
    }
    if (action)
        buffer_printf(&out->text, "%s ", action);
    else
        add_columns(out, item);
    bool is_module = item->kind == ITEM_MODULE;
    const char *more = action ? detail ?: "" : item->facts.origin;
    const char *separator = action ? ": " : "  ";
    AUTO_FREE char *line =
        memory_printf("%s/%s%s%s", is_module ? item->module.name : "private",
                      is_module ? item->module.id.text : item->name, *more ? separator : "", more);
    text_add_clean(&out->text, bytes_of(line));
    buffer_add_u8(&out->text, '\n');
    out->entry_count++;
}

static void end_entries(struct cache_output *out)
{
    if (out->json && !out->has_totals)
        json_close_array(out->json);
    out->has_totals = true;
}

void cache_output_text(struct cache_output *out, const char *key, const char *label,
                       const char *text)
{
    end_entries(out);
    if (out->json) {
        json_text(out->json, key, text);
        return;
    }
    buffer_printf(&out->text, "%-19s ", label);
    text_add_clean(&out->text, bytes_of(text));
    buffer_add_u8(&out->text, '\n');
}

void cache_output_count(struct cache_output *out, const char *key, const char *label,
                        uint64_t count)
{
    end_entries(out);
    AUTO_FREE char *text = memory_printf("%" PRIu64, count);
    if (out->json)
        json_count(out->json, key, count);
    else
        cache_output_text(out, key, label, text);
}

void cache_output_size(struct cache_output *out, const char *key, const char *label, uint64_t size)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    text_add_size(&text, size);
    if (out->json)
        cache_output_count(out, key, label, size);
    else
        cache_output_text(out, key, label, buffer_text(&text));
}

enum status cache_output_end(struct cache_output *out, struct error *err)
{
    end_entries(out);
    if (out->json) {
        json_close_object(out->json);
        json_writer_destroy(&out->json);
        buffer_add_u8(&out->text, '\n');
    }
    enum status status = file_write(STDOUT_FILENO, buffer_bytes(&out->text), err);
    buffer_deinit(&out->text);
    return status;
}
