// Gives each request the sources that its environment and configuration file call for.
#pragma once

#include "symd/size_limit.h"

/** The daemon's own settings, over which those of a request are laid. */
struct baseline {
    const struct config *config;
    struct environment environment;
    struct sources *sources;
    struct size_limit *size_limit; // If it follows the requests' files; else NULL.
};

/** Whether a request with this environment says anything about where symbols come from. */
bool request_sources_are_own(const struct environment *environment);

/** Reads the request's file afresh, so an edit needs no restart. A bad one is STATUS_USAGE. */
MUST_USE enum status request_sources(const struct baseline *baseline,
                                     const struct environment *environment, struct error *err,
                                     struct sources **sources);
