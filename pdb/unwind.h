// The copy of an x64 image's .pdata that Microsoft's PDBs carry.
#pragma once

#include "index/unwind.h"
#include "pdb/sections.h"

/** `unwind` must be zeroed, and needs unwind_close() even if this fails. No copy leaves it empty.
 */
MUST_USE enum status unwind_open(const struct msf *msf, const struct dbi *dbi, struct error *err,
                                 struct unwind *unwind);
