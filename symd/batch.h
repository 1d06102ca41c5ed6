// Answers the body of one POST /v1/resolve. It may wait for as long as the request allows.
#pragma once

#include "symd/resolver.h"

/**
 * `own` is the daemon's symbol path, for requests that bring none. Only a request from the
 * daemon's user, `is_owner`, may name places; for others that is STATUS_USAGE.
 */
MUST_USE enum status batch_answer(struct resolver *resolver, struct sources *own, bool is_owner,
                                  struct bytes body, struct error *err, struct buffer *reply);
