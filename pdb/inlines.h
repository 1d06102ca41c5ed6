// Decodes the annotations that say which code and lines belong to one inlined call.
#pragma once

#include "pdb/lines.h"

/**
 * Gives the unit's current function the ranges of `call`. Offsets count from one of the function's
 * `pieces`: its main code, then its separated blocks.
 */
MUST_USE enum status inlines_add_ranges(struct lines *lines, uint32_t call, struct inlinee start,
                                        struct bytes annotations, const struct extent *pieces,
                                        size_t piece_count, struct error *err);
