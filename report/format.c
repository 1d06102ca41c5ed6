#include "report/format.h"

#include "base/text.h"

static const struct report_format formats[] = {
    {"text", ".txt", report_write_text, .has_tables = true},
    {"json", ".json", report_write_json, .has_tables = true, .has_whole_lists = true},
    {"folded", ".folded", report_write_folded, .has_tables = false},
    {"csv", ".csv", report_write_csv, .has_frames = true},
};

static enum status find(const char *text, bool by_suffix, struct error *err,
                        const struct report_format **format)
{
    SCOPED(buffer_deinit) struct buffer choices = {0};
    for (size_t i = 0; i < ARRAY_COUNT(formats); i++) {
        if (by_suffix ? text_ends_with_any_case(bytes_of(text), formats[i].suffix)
                      : text_equal_any_case(bytes_of(text), formats[i].name)) {
            *format = &formats[i];
            return STATUS_OK;
        }
        buffer_printf(&choices, "%s%s", i ? ", " : "",
                      by_suffix ? formats[i].suffix : formats[i].name);
    }
    if (by_suffix)
        return FAIL(err, STATUS_USAGE,
                    "cannot tell the format of %s; end its name with one of %s, or give --format",
                    text, buffer_text(&choices));
    return FAIL(err, STATUS_USAGE, "'%s' is not a format; choose one of %s", text,
                buffer_text(&choices));
}

enum status report_format_by_name(const char *name, struct error *err,
                                  const struct report_format **format)
{
    return find(name, false, err, format);
}

enum status report_format_by_path(const char *path, struct error *err,
                                  const struct report_format **format)
{
    return find(path, true, err, format);
}
