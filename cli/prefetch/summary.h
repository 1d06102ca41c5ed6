// What `symd prefetch` prints when it ends.
#pragma once

#include "cli/prefetch/fetch.h"
#include "cli/prefetch/inputs.h"
#include "report/sink.h"

struct summary {
    const struct fetched *fetched;
    struct input_counts counts;
    const char *bundle; // Its path, or NULL.
};

typedef void summary_writer(const struct summary *summary, struct report_sink *sink);

summary_writer summary_write_text, summary_write_json;
