// The reply to POST /v1/doctor, whose request is that of /v1/resolve with at most one module.
// Text that does not apply is empty. None of it holds credentials.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/json.h"

#define WIRE_DOCTOR_PATH "/v1/doctor"

enum wire_health {
    HEALTH_UNCHECKED,
    HEALTH_OK,
    HEALTH_PROBLEM,
    HEALTH_COUNT,
};

/** What one thing is like, or what it said. */
struct wire_check {
    enum wire_health health;
    const char *status; // A word for programs, such as "not_found".
    const char *text;
    const char *advice; // What to do next.
    const char *place;  // The URL or file that was involved.
    bool is_remembered;
    int64_t latency;      // 0 if it was not measured.
    int64_t ask_again_in; // 0 if it will be asked again at once.
};

#define WIRE_CHECK_NONE ((struct wire_check){.status = "", .text = "", .advice = "", .place = ""})

struct wire_source {
    const char *kind, *place;
    const char *origin;  // The option, variable or file that named it.
    const char *written; // The Windows path that it stands for.
    const char *login, *proxy, *authority;
    bool is_trusted;
    uint32_t last_filler; // It gets copies from the later sources up to this one, counted from 1.
    struct wire_check probe, module;
};

struct wire_checkup {
    const char *version;
    uint64_t cache_size, cache_limit; // Both 0 if the size could not be had in time.
    const char **warnings;
    size_t warning_count;
    struct wire_source *sources;
    size_t source_count;
    const char *module; // NAME/ID, if one was asked about.
    struct wire_check cached, verdict;
};

void wire_checkup_encode(const struct wire_checkup *checkup, struct buffer *out);

/** The checkup borrows from the arena and from `body`. */
MUST_USE enum status wire_checkup_decode(struct bytes body, struct arena *arena, struct error *err,
                                         struct wire_checkup *checkup);

size_t wire_checkup_count_problems(const struct wire_checkup *checkup);

/** These add members to an open object. */
void wire_checkup_add_json(struct json_writer *json, const struct wire_checkup *checkup);
void wire_check_add_json(struct json_writer *json, const char *key, const struct wire_check *check);
