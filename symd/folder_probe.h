// Looks at a folder of the symbol path for `symd doctor`: whether it answers, how it is laid out,
// and whether it can be filled.
#pragma once

#include "base/errand.h"
#include "cache/upstream/folder.h"
#include "wire/checkup.h"

/** `module` is looked for as a search would look for it. */
struct errand *folder_probe_start(struct folders *folders, struct sources *sources,
                                  const struct source *source, const struct module_key *module,
                                  bool is_filled);

/** Gives the errand up. `*file` is the likeliest file for the module, or empty. */
struct wire_check folder_probe_finish(struct errand *errand, struct deadline deadline,
                                      struct arena *arena, const char **file);
