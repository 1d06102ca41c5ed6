// A bundle is a zip of a symbol store. docs/offline.md has the layout.
#pragma once

#include "cli/prefetch/fetch.h"

/** Checks, before any download, that a bundle can be put at `path`. */
MUST_USE enum status bundle_check_path(const char *path, struct cli_operands inputs,
                                       struct error *err);

/** Packs the pinned files. The bundle appears whole or not at all. */
MUST_USE enum status bundle_write(const char *path, const struct fetched *fetched,
                                  struct error *err);
