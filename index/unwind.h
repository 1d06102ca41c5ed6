// The bounds of functions as a Windows image's unwind table (.pdata) gives them. The table leaves
// out leaf functions. It is read from an image, or from the copy that Microsoft's PDBs carry.
#pragma once

#include "base/cursor.h"
#include "base/vector.h"

struct unwind_range {
    uint32_t start, end;
    uint32_t entry; // Of the function that the range is part of; 0 if that is not known.
};

struct unwind {
    VECTOR(struct unwind_range) ranges; // In address order.
};

/** The image's bytes from `address` on. Where it has none, the cursor is empty. */
typedef struct cursor unwind_image_reader(const void *image, uint32_t address);

/** These fill a zeroed `unwind` from the entries of `table`. Only x64 ties parts together. */
void unwind_read_x64(struct bytes table, unwind_image_reader *read, const void *image,
                     struct unwind *unwind);
void unwind_read_arm64(struct bytes table, unwind_image_reader *read, const void *image,
                       struct unwind *unwind);
void unwind_close(struct unwind *unwind);

/** The range that holds `address`, or else the next one, or NULL. */
const struct unwind_range *unwind_range_from(const struct unwind *unwind, uint32_t address);

/** Where the code at `address` must end: with its range or, in a leaf, at the next range. */
uint32_t unwind_limit(const struct unwind *unwind, uint32_t address);
