// HTTP on the serving loop, which handles sockets only: a batch is answered on another thread.
// All of these are for the loop's thread.
#pragma once

#include "symd/request_sources.h"
#include "symd/resolver.h"

#include <event2/event.h>

struct http;

struct http_setup {
    struct event_base *loop;
    struct resolver *resolver;
    const struct baseline *baseline;

    /** If set, it is called when a local client would start a build other than `build`. */
    void (*on_other_build)(void *context);
    const char *build;
    void *context;
};

/** Lives as long as the process. */
struct http *http_create(const struct http_setup *setup);

/** Serves a listening socket. `is_owner` says that only the daemon's user can connect to it. */
void http_serve(struct http *http, int fd, bool is_owner);

/** Closes the listening sockets, and refuses further requests on open connections. */
void http_stop_accepting(struct http *http);

/** Whether any request is being answered, or any reply being sent. */
bool http_is_busy(const struct http *http);

/** When the last request came, on the monotonic clock. */
int64_t http_last_request_time(const struct http *http);
