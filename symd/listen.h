// The sockets that the daemon listens on.
#pragma once

#include "base/error.h"

#include <netinet/in.h>

struct listen_address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
    socklen_t size;
};

/** Reads HOST:PORT. There are no logins, so an address beyond loopback is refused. */
MUST_USE enum status listen_address_parse(const char *text, struct error *err,
                                          struct listen_address *address);

/** Port 0 picks a free one. `url` is where it can be reached, and the caller frees it. */
MUST_USE enum status listen_on_tcp(const char *text, struct error *err, int *fd, char **url);

/** Replaces the socket in the daemon's folder. */
MUST_USE enum status listen_in_folder(int folder, struct error *err, int *fd);

/** Whether anything listens on the socket in the daemon's folder. */
bool listen_is_taken(int folder);
