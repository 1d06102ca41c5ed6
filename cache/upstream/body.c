#include "cache/upstream/body.h"

#include "base/text.h"

#include <inttypes.h>

void body_clear(struct body *body)
{
    tempfile_discard(&body->file);
    buffer_deinit(&body->start);
    free(body->validator);
    *body = BODY_NONE;
}

// Empty if there is none. It is valid until the next call.
static const char *header_of(CURL *reply, const char *name)
{
    struct curl_header *header;
    return curl_easy_header(reply, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK ? header->value
                                                                                    : "";
}

static bool is_encoded(CURL *reply)
{
    const char *encoding = header_of(reply, "Content-Encoding");
    return *encoding && !text_equal_any_case(bytes_of(encoding), "identity");
}

// A weak tag promises nothing about bytes, and If-Range takes a date only where there is no tag.
static const char *validator_of(CURL *reply)
{
    const char *tag = header_of(reply, "ETag");
    if (*tag)
        return strncmp(tag, "W/", 2) == 0 ? "" : tag;
    return header_of(reply, "Last-Modified");
}

void body_begin(struct body *body, CURL *reply)
{
    body_clear(body);
    // Lengths and ranges count encoded bytes, which we never see.
    if (is_encoded(reply))
        return;
    curl_off_t length = 0;
    curl_easy_getinfo(reply, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    body->expected = (uint64_t)MAX(length, 0);
    const char *validator = validator_of(reply);
    if (*validator && !strpbrk(validator, "\r\n"))
        body->validator = memory_copy_text(validator);
}

bool body_is_continued_by(const struct body *body, CURL *reply)
{
    if (!body->validator || is_encoded(reply))
        return false;
    const char *validator = validator_of(reply);
    if (*validator && strcmp(validator, body->validator) != 0)
        return false;
    const char *range = header_of(reply, "Content-Range"), *slash = strrchr(range, '/');
    uint64_t total;
    if (!slash || !text_parse_decimal(bytes_of(slash + 1), &total) ||
        (body->expected != 0 && total != body->expected))
        return false;
    AUTO_FREE char *rest =
        memory_printf("bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64, body->size, total - 1, total);
    return text_equal_any_case(bytes_of(range), rest);
}

enum status body_add(struct body *body, const char *folder, struct bytes data, struct error *err)
{
    buffer_add(&body->start, data.data, MIN(data.size, BODY_START_SIZE - body->start.size));
    body->size += data.size;
    if (!folder)
        return STATUS_OK;
    if (!body->file.path)
        TRY(tempfile_open(folder, err, &body->file));
    return file_write(body->file.fd, data, err);
}

bool body_is_web_page(const struct body *body)
{
    struct error ignored;
    struct bytes text = buffer_bytes(&body->start);
    return text.size > 0 && text_skip_byte_order_mark(&text, &ignored) == STATUS_OK &&
           bytes_start_with(text_trim(text), bytes_of("<"));
}
