// The files beside a trace that give it names. A bundle takes them from where they lie, since a
// file that came with an input is not trusted to enter the cache.
#pragma once

#include "cli/prefetch/fetch.h"

/** Fills `fetched->neighbours`. */
void neighbours_list(struct fetched *fetched);
