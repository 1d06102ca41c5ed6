// Keeps the searches, so that a request can leave one running and a later one can pick it up.
// Any thread may call.
#pragma once

#include "symd/search.h"

struct resolver;

/** One request's hold on one module's search. */
struct ticket;

/** Lives as long as the process, as must its arguments. */
struct resolver *resolver_create(const struct config *config, struct cache *cache);

/** Starts or joins a search for each module of the request, heaviest first. */
void resolver_begin(struct resolver *resolver, const struct wire_request *request,
                    struct sources *sources, struct ticket **tickets);

/** Starts or joins one search on terms of the caller's own. */
struct ticket *resolver_begin_one(struct resolver *resolver, const struct search_terms *terms,
                                  const struct wire_module *module);

const struct search_tools *resolver_tools(const struct resolver *resolver);

/** Waits until all have ended. Past the deadline it waits a moment more for local look-ups. */
void resolver_wait(struct resolver *resolver, struct ticket *const *tickets, size_t count,
                   struct deadline deadline);

/** The outcome, valid until the ticket is released; or NULL and the progress. */
const struct search_outcome *resolver_collect(struct resolver *resolver, struct ticket *ticket,
                                              struct attempt_progress *progress);

void resolver_release(struct resolver *resolver, struct ticket *const *tickets, size_t count);

/** Drops outcomes that nobody came back for. Returns whether any search is running. */
bool resolver_tidy(struct resolver *resolver);

/** Ends every wait, now and from now on. */
void resolver_stop(struct resolver *resolver);
bool resolver_is_stopped(const struct resolver *resolver);
