// Reads Microsoft program databases. These calls open nothing and print nothing.
//
// A damaged or cut file, or one that is no PDB, is STATUS_MALFORMED. A sound PDB of a kind that
// holds no native code, or that we do not read, is STATUS_UNSUPPORTED, and the message names it.
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "index/builder.h"
#include "index/identity.h"

/** Checks the container and reads the identity by which images and symbol stores know the file. */
MUST_USE enum status pdb_identify(struct bytes file, struct error *err, struct debug_id *id);

/** Gives the builder the file's identity and symbols. `file` must outlive the builder. */
MUST_USE enum status pdb_read(struct bytes file, struct index_builder *builder, struct error *err);
