// Turns a symbol file of any format that symd reads into an index. Only workers call this.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "index/identity.h"

/** How much of a file convert_recognise() wants to see. */
#define CONVERT_HEAD_SIZE (4 * KIB)

/** Whether a file that starts so may be a symbol file or an image. Anyone may call this. */
bool convert_recognise(struct bytes head);

/** The id that the file is filed under. If it knows its own name, that replaces `name`. */
MUST_USE enum status convert_identify(struct bytes file, struct error *err, struct debug_id *id,
                                      struct buffer *name);

/** Writes the index to `fd`. Unless `wanted` is of DEBUG_ID_NONE, the file must have that id. */
MUST_USE enum status convert_to_index(struct bytes file, const char *path,
                                      const struct debug_id *wanted, int fd, struct error *err);
