// Carries one request to the daemon, which it starts if need be, and brings back the reply.
#pragma once

#include "base/buffer.h"
#include "client/client.h"

/** A daemon that says nothing by the deadline is STATUS_TIMED_OUT. */
MUST_USE enum status transport_exchange(struct symd_client *client, const char *path,
                                        struct bytes request, struct deadline deadline,
                                        struct error *err, struct buffer *reply);
