// Examines a symbol path for `symd doctor`. Every source gets a search of its own, all at once, so
// the checkup sees what a real search would and dead sources cost one wait in all.
#pragma once

#include "symd/inquiry.h"
#include "wire/checkup.h"

/**
 * Copies into the arena how the path was understood. This touches neither disk nor network.
 *
 * A source that the asker's environment did not name has no origin.
 */
void checkup_describe(const struct sources *sources, const struct environment *asker,
                      struct arena *arena, struct wire_checkup *checkup);

/** Describes and probes the request's path, and asks each source about its module, if it has one.
 */
MUST_USE enum status checkup_run(const struct inquiry_desk *desk,
                                 const struct wire_request *request, struct arena *arena,
                                 struct error *err, struct wire_checkup *checkup);
