#include "symd/listen.h"

#include "base/file.h"
#include "base/text.h"
#include "wire/local.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <sys/stat.h>
#include <unistd.h>

#define SOCKET_TYPE (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)

enum status listen_address_parse(const char *text, struct error *err,
                                 struct listen_address *address)
{
    const char *colon = strrchr(text, ':');
    uint64_t port;
    if (!colon || !text_parse_decimal(bytes_of(colon + 1), &port) || port > UINT16_MAX)
        return FAIL(err, STATUS_USAGE, "'%s' is not an address; write it like 127.0.0.1:8002",
                    text);
    AUTO_FREE char *host = memory_printf("%.*s", (int)(colon - text), text);
    if (strcmp(host, "[::1]") == 0) {
        address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6,
                                            .sin6_port = htons((uint16_t)port),
                                            .sin6_addr = in6addr_loopback};
        address->size = sizeof(address->v6);
        return STATUS_OK;
    }
    address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    address->size = sizeof(address->v4);
    const char *digits = text_equal_any_case(bytes_of(host), "localhost") ? "127.0.0.1" : host;
    if (inet_pton(AF_INET, digits, &address->v4.sin_addr) != 1 ||
        ntohl(address->v4.sin_addr.s_addr) >> 24 != IN_LOOPBACKNET)
        return FAIL(err, STATUS_USAGE,
                    "'%s' is not a loopback address such as 127.0.0.1 or [::1]; symd has no "
                    "logins, so it listens on no other",
                    host);
    return STATUS_OK;
}

enum status listen_on_tcp(const char *text, struct error *err, int *fd, char **url)
{
    struct listen_address address;
    TRY(listen_address_parse(text, err, &address));
    int on = 1;
    *fd = socket(address.any.sa_family, SOCKET_TYPE, 0);
    if (*fd < 0 || setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) != 0 ||
        setsockopt(*fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) != 0 ||
        bind(*fd, &address.any, address.size) != 0 || listen(*fd, SOMAXCONN) != 0 ||
        getsockname(*fd, &address.any, &address.size) != 0)
        return FAIL(err, STATUS_SYSTEM, "cannot listen on %s: %m", text);
    in_port_t port = address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port;
    *url = memory_printf("http://%.*s:%u", (int)(strrchr(text, ':') - text), text, ntohs(port));
    return STATUS_OK;
}

enum status listen_in_folder(int folder, struct error *err, int *fd)
{
    struct sockaddr_un address = local_socket_address(folder);
    unlinkat(folder, LOCAL_SOCKET, 0);
    *fd = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (*fd < 0 || bind(*fd, (struct sockaddr *)&address, sizeof(address)) != 0 ||
        fchmodat(folder, LOCAL_SOCKET, 0600, 0) != 0 || listen(*fd, SOMAXCONN) != 0)
        return FAIL(err, STATUS_SYSTEM, "cannot create a socket in the cache folder: %m");
    return STATUS_OK;
}

bool listen_is_taken(int folder)
{
    struct sockaddr_un address = local_socket_address(folder);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCKET_TYPE, 0);
    return fd >= 0 &&
           (connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0 || errno == EAGAIN);
}
