// Reads Windows programs, libraries and drivers. These calls open nothing and print nothing.
// A damaged or cut file, or one that is no PE image, is STATUS_MALFORMED.
#pragma once

#include "index/builder.h"

/** The identity of the image's PDB. Its kind is DEBUG_ID_NONE if the image names none. */
MUST_USE enum status pe_identify(struct bytes file, struct error *err, struct debug_id *id);

/** The same, with the PDB's path as the linker recorded it. That borrows the file's bytes. */
MUST_USE enum status pe_find_pdb(struct bytes file, struct error *err, struct debug_id *id,
                                 struct bytes *path);

/** The key by which symbol stores and traces know the image itself. */
MUST_USE enum status pe_code_id(struct bytes file, struct error *err, struct code_id *id);
MUST_USE enum status pe_checksum_id(struct bytes file, struct error *err, struct code_id *id);

/** Gives the builder the PDB's identity and name, and the functions that the image shows. */
MUST_USE enum status pe_read(struct bytes file, struct index_builder *builder, struct error *err);
