// An LMDB file that may be deleted, cut or overwritten at any time. It is then started afresh, as
// it is when its map is full. Any thread may call. Private to this layer.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct database;

/**
 * A file of an older `version` is started afresh. A newer one is STATUS_UNSUPPORTED.
 *
 * It sets handlers for SIGBUS and SIGSEGV, which pass on every fault that is not LMDB's.
 */
MUST_USE enum status database_open(const char *path, uint32_t version, size_t map_size,
                                   struct error *err, struct database **database);
void database_close(struct database *database);

/** Opens the file again if need be. The number rises whenever that happens; 0 means unusable. */
uint64_t database_generation(struct database *database);

/** The bytes are valid during the call, which must not use the database. */
typedef void database_visitor(void *context, struct bytes key, struct bytes value);

/** Visits the records whose keys start with `prefix`. */
void database_read(struct database *database, struct bytes prefix, database_visitor *visit,
                   void *context);

struct database_change {
    struct buffer key, value; // An empty value erases the record.
};

/** One transaction. It waits for the disk and for other processes. */
bool database_write(struct database *database, struct database_change *const *changes,
                    size_t count);
