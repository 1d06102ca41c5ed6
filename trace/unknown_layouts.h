// Events of a type that symd decodes, in a version that it does not know.
#pragma once

#include "trace/coverage.h"

#define MOST_UNKNOWN_LAYOUTS 16

struct unknown_layout {
    const char *provider;
    uint16_t code, version;
    uint8_t data; // An enum trace_data.
    uint64_t events;
};

/** A zeroed list is empty. Past the limit, layouts are only counted. */
struct unknown_layouts {
    uint64_t events;
    trace_data_set data; // The kinds of data that lack events because of them.
    size_t count;
    struct unknown_layout items[MOST_UNKNOWN_LAYOUTS];
};

void unknown_layouts_add(struct unknown_layouts *layouts, struct unknown_layout more);
void unknown_layouts_merge(struct unknown_layouts *layouts, const struct unknown_layouts *more);
