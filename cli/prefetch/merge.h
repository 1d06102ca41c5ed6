// A manifest gives a module's PDB and its image a line each. This makes them one module again.
#pragma once

#include "cli/prefetch/fetch.h"

/** Merges the modules that have proved to be the same, and lists the files. */
void merge_fetched(struct fetched *fetched);
