// Under link-time code generation, a compiland can refer to an id that another one holds. It then
// lists the other's local number as an import, and the other lists the real id as an export.
#pragma once

#include "base/map.h"
#include "pdb/dbi.h"

/** One thread's memory of the exports that it has read. It starts zeroed. */
struct imports {
    struct map compiland_by_name; // From a hash, to the compiland's index plus one.
    struct map compiland_by_path; // The same, from an offset in the PDB's table of strings.
    struct map loaded;
    struct map exports; // From a compiland and its local number, to the id.
    struct buffer copy;
};

void imports_deinit(struct imports *imports);

static inline bool imports_hold(uint32_t id)
{
    return id >> 31;
}

/** Replaces `*id`, one of the imports in `list`, by the real id, or by 0 if that is not known. */
MUST_USE enum status imports_resolve(struct imports *imports, const struct msf *msf,
                                     const struct dbi *dbi, struct bytes paths, struct bytes list,
                                     struct error *err, uint32_t *id);
