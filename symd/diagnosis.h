// Puts what a source said into words for a person, with what to do about it.
#pragma once

#include "symd/search.h"
#include "wire/checkup.h"

/** How a search of one source stands. */
struct response {
    const struct source *source;
    const struct search_outcome *outcome; // NULL if it is still running.
    struct attempt_progress progress;
    int64_t waited;
};

/** Of a server that was asked for a file that no server has. */
struct wire_check diagnosis_of_probe(const struct response *response, struct arena *arena);

/** Of any source that was asked for a module. */
struct wire_check diagnosis_of_module(const struct response *response, struct arena *arena);

/** Such as "symbols with lines". */
const char *diagnosis_quality_text(enum symbol_quality quality);
