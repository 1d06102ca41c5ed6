// Reads JSON as a stream of values, so that memory does not grow with the document.
#pragma once

#include "base/bytes.h"
#include "base/error.h"

#define JSON_DEPTH_LIMIT 32

enum json_kind {
    JSON_NULL,
    JSON_BOOL,
    JSON_NUMBER,
    JSON_TEXT,
    JSON_ARRAY,
    JSON_OBJECT,
};

struct json_value;

/** Sees an array or object before its members. A failure ends the reading. */
typedef enum status json_visitor(void *context, struct json_value *value, struct error *err);

/** Valid during its visit, or for an array or object until it closes. */
struct json_value {
    enum json_kind kind;
    struct bytes text; // Text without its escapes; otherwise as written, so that no digit is lost.
    struct json_value *parent;
    size_t nth; // Its place in the parent.

    // The visitor of an array or object sets these. Without `on_member` the members are skipped.
    json_visitor *on_member, *on_close;
    size_t member_count;

    char member_key[128]; // Of an object's current member: clean, and cut to fit.
    uint64_t keys_seen;
};

/**
 * Visits the top value of a UTF-8 document.
 *
 * An error starts with its place: a line and column, or for a visitor's a path such as "a[2].b".
 */
MUST_USE enum status json_read(struct bytes document, json_visitor *visit, void *context,
                               struct error *err);

/** Puts the value's path before the message, for a visitor that notes a fault and goes on. */
void json_locate(const struct json_value *value, struct error *err);

MUST_USE enum status json_expect(const struct json_value *value, enum json_kind kind,
                                 struct error *err);

/** Finds a member's key among at most 64, which end with NULL. Refuses other and repeated keys. */
MUST_USE enum status json_match_key(struct json_value *member, const char *const *keys,
                                    struct error *err, unsigned *nth);

MUST_USE enum status json_take_bool(const struct json_value *value, struct error *err, bool *flag);

/** These two read a whole number, such as 3 or 3.0. */
MUST_USE bool json_parse_count(const struct json_value *value, uint64_t *count);
MUST_USE enum status json_take_count(const struct json_value *value, struct error *err,
                                     uint64_t *count);
