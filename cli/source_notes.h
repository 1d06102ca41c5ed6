// Spots the sources that had none of the modules asked of them: the sign of a mistyped address.
#pragma once

#include "base/arena.h"
#include "client/symd.h"

/** A sentence for each such source, up to a NULL. `result` may be NULL. */
const char *const *source_notes_of(const struct symd_result *result, struct arena *arena);
