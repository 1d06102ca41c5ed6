// The files of a build that perf has at hand: it keeps copies by build id, usually in ~/.debug.
#pragma once

#include "base/arena.h"
#include "base/vector.h"

typedef VECTOR(const char *) perf_path_list;

/** The path of `name` among the copies of a build, or NULL if there is no such file. */
const char *perf_cached_file(struct arena *arena, const char *build_id, const char *name);

/** Adds the ELF files that exist and may be this build: `recorded_path`, then the copies. */
void perf_find_build(struct arena *arena, const char *recorded_path, const char *build_id,
                     perf_path_list *paths);
