// Builds an index. Every input format feeds this one builder.
#pragma once

#include "base/error.h"

struct index_builder;

struct index_builder *index_builder_create(void);
void index_builder_destroy(struct index_builder **builder);

/** Writes the index to an empty file. Its bytes do not depend on the number of threads. */
MUST_USE enum status index_builder_write(struct index_builder *builder, int fd, struct error *err);
