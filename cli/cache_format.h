// What `symd cache` prints: some entries and then some totals, as text or as one JSON object.
#pragma once

#include "base/json.h"
#include "cache/survey.h"

struct cache_output {
    struct buffer text;
    struct json_writer *json; // NULL for text.
    bool has_totals;
    size_t entry_count;
};

void cache_output_begin(struct cache_output *out, bool as_json);

/** A row of the list or, given an `action`, what was done to the entry. `detail` may be NULL. */
void cache_output_entry(struct cache_output *out, const struct survey_item *item,
                        const char *action, const char *detail);

void cache_output_text(struct cache_output *out, const char *key, const char *label,
                       const char *text);
void cache_output_count(struct cache_output *out, const char *key, const char *label,
                        uint64_t count);
void cache_output_size(struct cache_output *out, const char *key, const char *label, uint64_t size);

/** Prints it all. */
MUST_USE enum status cache_output_end(struct cache_output *out, struct error *err);
