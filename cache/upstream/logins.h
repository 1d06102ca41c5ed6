// Gives each server the token and the trust that the configuration has for it.
#pragma once

#include "cache/upstream/sources.h"

/** Reads the URL of a [source] section, in the spelling in which URLs are compared. */
MUST_USE enum status login_scope_parse(const char *url, struct arena *arena, struct error *err,
                                       const char **scope);

/** Applies the rule with the longest URL that the server lies under. Faults become warnings. */
void login_apply(struct sources *sources, struct source *server);
