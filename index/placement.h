// Where an ELF file's code lies, for addresses that are not yet the file's own.
//
// Linux says which part of a file it mapped, not which addresses that part has. Whoever lacks the
// file sends a placement as the module's code id, and the symbol file's layout does the rest.
#pragma once

#include "base/macros.h"

#define MOST_CODE_SEGMENTS 4

struct code_segment {
    uint64_t address, size, offset, alignment;
};

/** It is stored in an index as it is. A zeroed one places nothing. */
struct code_layout {
    struct code_segment segments[MOST_CODE_SEGMENTS]; // The executable ones.
    uint64_t kernel_text, kernel_stext;               // The symbols _text and _stext, or 0.
    uint32_t segment_count;                           // With those that did not fit.
    uint16_t has_offsets;                             // Debug files lose them.
    uint16_t starts_with_code;                        // No other segment comes before.
};

/** A run of a file that was mapped as code. */
struct file_range {
    uint64_t offset, size;
};

struct placement {
    char text[48];
};

/** For addresses that are offsets in the file, and lie in `range`. */
struct placement placement_of_mapping(struct file_range range);

/** For addresses that count from a symbol of the Linux kernel. */
struct placement placement_of_kernel(const char *symbol);

bool placement_is(const char *code_id);

/** Finds what to add to such addresses. Returns false if the layout leaves that in doubt. */
MUST_USE bool placement_find_bias(const char *placement, const struct code_layout *layout,
                                  uint64_t *bias);
