#include "wire/local.h"

#include "base/file.h"
#include "base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum status local_cache_dir(const char *chosen, const struct environment *environment,
                            struct arena *arena, struct error *err, const char **path)
{
    const char *named = chosen ? chosen : environment_variable("SYMD_CACHE_DIR", NULL);
    const char *caches = environment_variable("XDG_CACHE_HOME", "");
    const char *home = environment->items[ENVIRONMENT_HOME];
    if (named && *named == '\0')
        return FAIL(err, STATUS_USAGE, "the name of the cache folder is empty");
    if (named)
        *path = environment_path(environment, arena, named);
    else if (caches[0] == '/')
        *path = arena_printf(arena, "%s/symd", caches);
    else if (home[0] == '/')
        *path = arena_printf(arena, "%s/.cache/symd", home);
    else
        return FAIL(err, STATUS_USAGE, "there is no folder for the cache; set SYMD_CACHE_DIR");
    return STATUS_OK;
}

char *local_folder_path(const char *cache_dir)
{
    return memory_printf("%s/daemon-%u", cache_dir, (unsigned)geteuid());
}

enum status local_folder_open(const char *cache_dir, struct error *err, int *folder)
{
    AUTO_FREE char *path = local_folder_path(cache_dir);
    *folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat facts;
    if (*folder < 0 || fstat(*folder, &facts) != 0) {
        enum status status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_SYSTEM;
        return FAIL(err, status, "cannot open %s: %m", path);
    }
    // Requests carry credentials, so they go to no socket that another user could have made.
    if (facts.st_uid != geteuid() || ((facts.st_mode & 077) && fchmod(*folder, 0700) != 0)) {
        file_close(folder);
        return FAIL(err, STATUS_SYSTEM, "%s is not yours alone; choose another cache folder", path);
    }
    return STATUS_OK;
}

struct sockaddr_un local_socket_address(int folder)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" LOCAL_SOCKET, folder);
    return address;
}

struct local_build local_build_of(const char *program)
{
    // The linker puts the build id, a digest of the whole program, in the first page.
    uint8_t page[4096];
    struct local_build build = {""};
    AUTO_CLOSE int fd = -1;
    uint64_t size;
    struct error ignored;
    if (file_open_regular(program, &ignored, &fd, &size) == STATUS_OK &&
        file_read_at(fd, page, sizeof(page), 0, &ignored) == STATUS_OK &&
        bytes_start_with((struct bytes){page, sizeof(page)}, bytes_of("\177ELF")))
        snprintf(build.text, sizeof(build.text), "%016" PRIx64,
                 hash_bytes((struct bytes){page, sizeof(page)}));
    return build;
}
