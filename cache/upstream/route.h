// How a server is reached: its URL, and the proxy, CA and credentials of each request.
#pragma once

#include "cache/upstream/sources.h"

#include <curl/curl.h>

/** Equal if requests go to the same server in the same way. */
struct cache_key route_key(const struct sources *sources, const struct source *source);

/** The URL of `path` on the server, for the caller to free. It may hold a secret query string. */
char *route_url(const struct source *source, const char *path);

/** Whether a redirect leads to HTTP or HTTPS, and not from the second to the first. */
bool route_may_follow(const char *from, const char *to);

/** Whether `url` is on a well-known public server, or on one in the path that is not trusted. */
bool route_is_public(const struct sources *sources, const char *url);

/** HOST:PORT of `url`, for the caller to free; or NULL if it has the source's own origin. */
char *route_other_host(const struct source *source, const char *url);

/** Points `handle` at `url`. The source's credentials go along only to its own origin. */
void route_apply(const struct sources *sources, const struct source *source, const char *url,
                 CURL *handle);
