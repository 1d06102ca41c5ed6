// Folds the stacks of one request, with the code that folds a trace.
#pragma once

#include "symd/inquiry.h"
#include "wire/fold.h"
#include "wire/warnings.h"

/** A zeroed one is ready to be run, once. */
struct folding {
    struct wire_folded folded; // Heaviest first.
    struct inquiry inquiry;
    VECTOR(struct answers) modules; // For each of the request's, only its status.

    struct wire_request request;
    struct arena arena;
};

void folding_deinit(struct folding *folding);

/** A frame that makes no sense becomes "[bad frame]", with a warning. */
MUST_USE enum status folding_run(struct folding *folding, const struct inquiry_desk *desk,
                                 const struct wire_fold *fold, struct wire_warnings *warnings,
                                 struct error *err);
