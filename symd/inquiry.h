// One request's use of the resolver, whatever its endpoint and encoding: open it, which starts the
// searches and waits for them, then take each module's answers.
#pragma once

#include "symd/answers.h"
#include "symd/request_sources.h"
#include "symd/resolver.h"

/** How many may be open at once, each on its own thread. */
#define INQUIRY_THREAD_LIMIT 128

/** Where a request came in. */
struct inquiry_desk {
    struct resolver *resolver;
    const struct baseline *baseline;
    bool is_owner; // Only the daemon's user can connect here.
};

/** A zeroed one may be closed. */
struct inquiry {
    const struct inquiry_desk *desk;
    const struct wire_request *request;
    struct sources *sources;
    struct ticket **tickets;
    size_t module_count; // To be answered; none for an announcement.

    const char *const *warnings; // On the request's own symbol path.
    size_t warning_count;
};

/** Borrows its arguments. A request that names places is STATUS_USAGE, unless from the owner. */
MUST_USE enum status inquiry_open(const struct inquiry_desk *desk,
                                  const struct wire_request *request, struct error *err,
                                  struct inquiry *inquiry);
void inquiry_close(struct inquiry *inquiry);

/** Two steps of opening one, for an endpoint that starts its searches itself. */
MUST_USE enum status inquiry_choose_sources(const struct inquiry_desk *desk,
                                            const struct wire_request *request, struct error *err,
                                            struct sources **sources);
void inquiry_wait(const struct inquiry_desk *desk, const struct wire_request *request,
                  struct ticket *const *tickets, size_t count);

/** The nth module's status, and if it was found the answers for its addresses. */
void inquiry_answer(const struct inquiry *inquiry, size_t nth, struct answers *answers);

/** How the nth module's search went, once it has been answered. Valid until the inquiry closes. */
struct wire_trail inquiry_trail(const struct inquiry *inquiry, size_t nth, struct arena *arena);
