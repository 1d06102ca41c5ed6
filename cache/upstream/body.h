// What has come of one file, over however many replies it takes.
#pragma once

#include "base/buffer.h"
#include "base/file.h"

#include <curl/curl.h>

/** Start from BODY_NONE. */
struct body {
    struct tempfile file;
    uint64_t size, expected; // The second is 0 if it is not known.
    struct buffer start;     // The first BODY_START_SIZE bytes.
    char *validator;         // Names this version of the file, if the rest can be asked for.
};

#define BODY_NONE ((struct body){.file = TEMPFILE_NONE})
#define BODY_START_SIZE (8 * KIB)

/** Drops all that has come. The body can be used again. */
void body_clear(struct body *body);

/** Starts over with a reply that holds the whole file. */
void body_begin(struct body *body, CURL *reply);

/** Whether a 206 reply holds the very bytes that come next. */
bool body_is_continued_by(const struct body *body, CURL *reply);

/** With a NULL `folder`, only the start is kept. */
MUST_USE enum status body_add(struct body *body, const char *folder, struct bytes data,
                              struct error *err);

/** No symbol file starts as markup does. */
bool body_is_web_page(const struct body *body);
