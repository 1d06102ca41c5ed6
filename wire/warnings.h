// Remarks for a reply, on the parts of a request that were passed over. A zeroed list is empty.
#pragma once

#include "base/vector.h"

#define WIRE_WARNING_LIMIT 20

struct wire_warnings {
    VECTOR(char *) texts;
};

/** Past the limit, one last remark says that there are more. */
static inline void wire_warnings_add(struct wire_warnings *warnings, const char *text)
{
    size_t count = warnings->texts.count;
    if (count <= WIRE_WARNING_LIMIT)
        VECTOR_PUSH(&warnings->texts,
                    memory_copy_text(count < WIRE_WARNING_LIMIT ? text : "and more"));
}

static inline bool wire_warnings_are_full(const struct wire_warnings *warnings)
{
    return warnings->texts.count > WIRE_WARNING_LIMIT;
}

static inline void wire_warnings_deinit(struct wire_warnings *warnings)
{
    VECTOR_FOR (text, &warnings->texts)
        free(*text);
    VECTOR_FREE(&warnings->texts);
}
