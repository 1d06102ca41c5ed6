// The code that an image exports.
#pragma once

#include "base/vector.h"
#include "objfile/pe_image.h"

struct pe_export {
    uint32_t address;
    struct bytes name; // As the linker wrote it. Empty for the ordinal, which every export has.
};

struct pe_exports {
    VECTOR(struct pe_export) all; // In address order.
};

/** Leaves out forwarders, and what lies outside the executable sections. `exports` is zeroed. */
MUST_USE enum status pe_exports_open(const struct pe_image *image, struct error *err,
                                     struct pe_exports *exports);
void pe_exports_close(struct pe_exports *exports);

/** The position in `all` of the first export at or after `address`. */
size_t pe_exports_from(const struct pe_exports *exports, uint32_t address);
