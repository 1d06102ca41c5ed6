// The compressed container, MSFZ. Streams are lists of fragments, which lie in the file or in
// compressed chunks. A chunk is expanded when it is first read, and kept. Any thread may read.
#pragma once

#include "pdb/msf.h"

bool msfz_is_signed(struct bytes file);

/** Fills in the streams' sizes and `compressed`, which needs msfz_close() even if this fails. */
MUST_USE enum status msfz_open(struct msf *msf, struct error *err);
void msfz_close(struct msfz **msfz);

/** As msf_read(), for a range that is not empty and lies in the stream. */
MUST_USE enum status msfz_read(const struct msf *msf, uint32_t stream, uint64_t offset, size_t size,
                               struct buffer *scratch, struct error *err, struct bytes *part);
