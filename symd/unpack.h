// Takes a symbol file out of its wrapping, in the worker. Each call replaces `*fd` with a scratch
// file, which the caller closes even after a failure. No name from an archive is used as a path.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

MUST_USE enum status unpack_check_size(uint64_t size, uint64_t size_limit, struct error *err);

/** Takes the member `name` from the zip archive that is open as `*fd`. */
MUST_USE enum status unpack_zip(const char *name, uint64_t size_limit, struct error *err, int *fd);

bool unpack_is_cabinet(struct bytes file);

/** Takes the one file that `cabinet` holds, and appends its name. */
MUST_USE enum status unpack_cabinet(struct bytes cabinet, uint64_t size_limit, struct error *err,
                                    int *fd, struct buffer *name);
