// Checks what the cache holds, and repairs it. Any thread may call.
#pragma once

#include "cache/survey.h"
#include "symd/workers.h"

enum verify_outcome {
    VERIFY_SOUND,
    VERIFY_REPAIRED, // What was bad is gone, or was made again.
    VERIFY_UNSOLVED, // It is bad and pinned, or could not be checked.
};

/**
 * Has a worker read the module's kept file, if there is one, and removes it if it is bad. Its index
 * is stored if `wants_index`, or if the file's quality was not known.
 */
enum verify_outcome verify_file(struct cache *cache, struct workers *workers,
                                const struct module_key *module, bool wants_index,
                                struct error *what);

/** Checks the index's seal and the file. Unless all is sound, `what` says what was done. */
enum verify_outcome verify_item(struct cache *cache, struct workers *workers,
                                const struct survey_item *item, struct error *what);
