// Loads a trace's buffers on several threads, a bounded way ahead of one reader.
#pragma once

#include "trace/etl/batch.h"

struct etl_loader;

/** Borrows the logs and the directory. */
struct etl_loader *etl_loader_create(const struct etl_log *logs, const etl_directory *directory);

/** Frees every batch, also those that were not given back. */
void etl_loader_destroy(struct etl_loader **owner);

/** The batch of the directory's next buffer. Call it at most once for each. */
struct etl_batch *etl_loader_take(struct etl_loader *loader);
void etl_loader_give_back(struct etl_loader *loader, struct etl_batch *batch);
