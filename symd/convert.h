// Turns a symbol file of any format that symd reads into an index. Only workers call this.
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "index/identity.h"

/** Writes the index to `fd`. Unless `wanted` is of DEBUG_ID_NONE, the file must have that id. */
MUST_USE enum status convert_to_index(struct bytes file, const char *path,
                                      const struct debug_id *wanted, int fd, struct error *err);
