// The output formats of `symd resolve`. Each address gives whole lines.
#pragma once

#include "base/buffer.h"
#include "client/symd.h"

struct resolved_address {
    uint64_t address;
    const char *bad_text;             // What was given in place of an address, or NULL.
    const struct symd_answer *answer; // NULL unless it has a name.
    const char *quality;              // Or the reason why it has none.
};

typedef void resolve_format(struct buffer *out, const struct resolved_address *resolved);

resolve_format resolve_format_text, resolve_format_tsv, resolve_format_json;
