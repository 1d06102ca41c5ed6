#include "symd/config_values.h"

#include "base/deadline.h"
#include "base/text.h"
#include "symd/listen.h"

#include <curl/curl.h>

#define COUNT_LIMIT 256

enum status config_value_text(struct config *config, const char *text, struct error *err,
                              void *target)
{
    (void)err;
    *(const char **)target = arena_text(&config->arena, bytes_of(text));
    return STATUS_OK;
}

enum status config_value_address(struct config *config, const char *text, struct error *err,
                                 void *target)
{
    struct listen_address address;
    TRY(listen_address_parse(text, err, &address));
    return config_value_text(config, text, err, target);
}

enum status config_value_path(struct config *config, const char *text, struct error *err,
                              void *target)
{
    if (*text == '\0')
        return FAIL(err, STATUS_USAGE, "name a file or folder");
    if (*text != '/' && rules_windows_path(&config->arena, text))
        return FAIL(err, STATUS_USAGE, "'%s' is a Windows path; give the one on this machine",
                    text);
    char *path = arena_printf(&config->arena, "%s",
                              environment_path(&config->around_file, &config->arena, text));
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = '\0';
    *(const char **)target = path;
    return STATUS_OK;
}

enum status config_value_symbol_path(struct config *config, const char *text, struct error *err,
                                     void *target)
{
    config->symbol_path_folder = config->around_file.items[ENVIRONMENT_FOLDER];
    return config_value_text(config, text, err, target);
}

enum status config_value_proxy(struct config *config, const char *text, struct error *err,
                               void *target)
{
    CURLU *url = curl_url();
    CURLUcode code =
        curl_url_set(url, CURLUPART_URL, text, CURLU_GUESS_SCHEME | CURLU_NON_SUPPORT_SCHEME);
    curl_url_cleanup(url);
    if (code != CURLUE_OK)
        return FAIL(err, STATUS_USAGE, "write it like proxy.example.com:3128, or as a URL");
    return config_value_text(config, text, err, target);
}

enum status config_value_user(struct config *config, const char *text, struct error *err,
                              void *target)
{
    if (*text == '\0')
        return FAIL(err, STATUS_USAGE, "give a name; where only the token counts, any will do");
    if (strchr(text, ':'))
        return FAIL(err, STATUS_USAGE, "give only the name, and put the password in token_file");
    return config_value_text(config, text, err, target);
}

enum status config_value_flag(struct config *config, const char *text, struct error *err,
                              void *target)
{
    (void)config;
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    for (size_t i = 0; i < ARRAY_COUNT(words); i++) {
        if (text_equal_any_case(bytes_of(text), words[i])) {
            *(bool *)target = i % 2;
            return STATUS_OK;
        }
    }
    return FAIL(err, STATUS_USAGE, "'%s' is neither yes nor no", text);
}

enum status config_value_duration(struct config *config, const char *text, struct error *err,
                                  void *target)
{
    (void)config;
    return duration_parse(text, err, target);
}

enum status config_value_timeout(struct config *config, const char *text, struct error *err,
                                 void *target)
{
    TRY(config_value_duration(config, text, err, target));
    return *(int64_t *)target > 0 ? STATUS_OK : FAIL(err, STATUS_USAGE, "it must be more than 0");
}

enum status config_value_count(struct config *config, const char *text, struct error *err,
                               void *target)
{
    (void)config;
    uint64_t *count = target;
    if (!text_parse_decimal(bytes_of(text), count) || *count == 0 || *count > COUNT_LIMIT)
        return FAIL(err, STATUS_USAGE, "'%s' is not a number from 1 to %d", text, COUNT_LIMIT);
    return STATUS_OK;
}

enum status config_value_size(struct config *config, const char *text, struct error *err,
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

enum status config_value_root(struct config *config, const char *text, struct error *err,
                              void *target)
{
    const char *folder;
    TRY(config_value_path(config, text, err, &folder));
    rules_add(target, &config->arena, RULE_ROOT, "", folder);
    return STATUS_OK;
}

// A pattern that can match nothing would let the names out that it was meant to keep in.
static enum status check_pattern(const char *pattern, struct error *err)
{
    if (strpbrk(pattern, "/\\"))
        return FAIL(err, STATUS_USAGE, "'%s' has a folder in it; give only a file's name", pattern);
    if (strchr(pattern, '\''))
        return FAIL(err, STATUS_USAGE, "write the value without quotes");
    if (strpbrk(pattern + strcspn(pattern, ".*"), " \t"))
        return FAIL(err, STATUS_USAGE,
                    "put commas between patterns, and write a space in a name as ?");
    return STATUS_OK;
}

enum status config_value_patterns(struct config *config, const char *text, struct error *err,
                                  void *target)
{
    for (char *rest = arena_text(&config->arena, bytes_of(text)); rest;) {
        const char *pattern = arena_text(&config->arena, text_trim(bytes_of(strsep(&rest, ","))));
        TRY(check_pattern(pattern, err));
        if (*pattern)
            rules_add(target, &config->arena, RULE_PRIVATE, pattern, "");
    }
    return STATUS_OK;
}
