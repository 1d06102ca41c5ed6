// Reads Breakpad's text symbol files. These calls open nothing and print nothing.
// A damaged or cut file is STATUS_MALFORMED, and the message gives the line.
#pragma once

#include "base/buffer.h"
#include "index/builder.h"

/** Whether the file starts with a MODULE record. */
bool breakpad_recognise(struct bytes file);

/** The identity of the PDB that was dumped. Its kind is DEBUG_ID_NONE for one without a GUID. */
MUST_USE enum status breakpad_identify(struct bytes file, struct error *err, struct debug_id *id);

/** Appends the name of the file that was dumped. */
void breakpad_add_module_name(struct bytes file, struct buffer *name);

MUST_USE enum status breakpad_read(struct bytes file, struct index_builder *builder,
                                   struct error *err);
