// Where things lie in the image. Records give a section and an offset; this makes them addresses.
// If the image was rearranged after linking (OMAP), all addresses are those from before.
#pragma once

#include "index/builder.h"
#include "pdb/dbi.h"

struct section {
    uint32_t address, size;
    bool is_code;
};

/** What one compiland put in a section of code. */
struct contribution {
    uint32_t address, size;
    uint16_t compiland;
    bool is_code;
};

struct sections {
    VECTOR(struct section) list;
    VECTOR(struct contribution) contributions; // In address order.
    VECTOR(struct index_move) moves;
    bool is_rearranged;
};

/** A run of addresses. */
struct extent {
    uint32_t address, size;
};

/** `sections` must be zeroed, and needs sections_close() even if this fails. */
MUST_USE enum status sections_open(const struct msf *msf, const struct dbi *dbi, struct error *err,
                                   struct sections *sections);
void sections_close(struct sections *sections);

/** The part of a run that lies in its section. It is empty unless that is a section of code. */
static inline struct extent sections_locate(const struct sections *sections, uint16_t number,
                                            uint32_t offset, uint32_t size)
{
    if (number == 0 || number > sections->list.count)
        return (struct extent){0};
    const struct section *section = &sections->list.items[number - 1];
    if (!section->is_code || offset >= section->size)
        return (struct extent){0};
    return (struct extent){section->address + offset, MIN(size, section->size - offset)};
}

/**
 * Where the first of `size` bytes at a final address were before the image was rearranged, as many
 * as moved together. The address is 0 for bytes that were added.
 */
struct extent sections_original(const struct sections *sections, uint32_t address, uint32_t size);

/** The first contribution that ends above `address`, or NULL. It may start above it too. */
const struct contribution *sections_contribution_from(const struct sections *sections,
                                                      uint32_t address);
