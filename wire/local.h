// Where a user's commands and their daemon meet: a folder in the cache that is that user's alone.
//
//     daemon-UID/socket   HTTP
//     daemon-UID/lock     locked for as long as the daemon runs
//     daemon-UID/tmp/     its unfinished files
#pragma once

#include "base/deadline.h"
#include "base/environment.h"

#include <sys/un.h>

#define LOCAL_SOCKET "socket"
#define LOCAL_LOCK "lock"

/** The absolute path of the cache: `chosen` unless it is NULL, or else the default. */
MUST_USE enum status local_cache_dir(const char *chosen, const struct environment *environment,
                                     struct arena *arena, struct error *err, const char **path);

/** The caller frees the path. */
char *local_folder_path(const char *cache_dir);

/** Opens the folder, if it is the user's own. One that is missing is STATUS_NOT_FOUND. */
MUST_USE enum status local_folder_open(const char *cache_dir, struct error *err, int *folder);

/** Short enough for a socket however deep the cache lies. Valid while `folder` is open. */
struct sockaddr_un local_socket_address(int folder);

/** Equal for copies of one build of symd, and empty if `program` cannot be read. */
struct local_build {
    char text[17];
};

struct local_build local_build_of(const char *program);
