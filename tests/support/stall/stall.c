// Loaded with LD_PRELOAD, this makes the folder STALL_FOLDER act like a mount whose server has
// gone: calls on it block while the file STALL_FLAG exists. Each adds a byte to that file first.
// STALL_WRITES limits this to calls that create something.
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STEP_MICROSECONDS 10000
#define STEP_LIMIT 12000

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static void stall(const char *path, bool writes)
{
    if (strncmp(path, STALL_FOLDER, strlen(STALL_FOLDER)) != 0 || (STALL_WRITES && !writes))
        return;
    int flag = (int)syscall(SYS_openat, AT_FDCWD, STALL_FLAG, O_WRONLY | O_APPEND);
    if (flag < 0)
        return;
    (void)!write(flag, ".", 1);
    close(flag);
    for (int step = 0; step < STEP_LIMIT && access(STALL_FLAG, F_OK) == 0; step++)
        usleep(STEP_MICROSECONDS);
}

int stat(const char *path, struct stat *facts)
{
    stall(path, false);
    return NEXT(stat)(path, facts);
}

DIR *opendir(const char *path)
{
    stall(path, false);
    return NEXT(opendir)(path);
}

int mkdir(const char *path, mode_t mode)
{
    stall(path, true);
    return NEXT(mkdir)(path, mode);
}

int open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    bool creates = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = creates ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    stall(path, creates);
    // Like most shares, it cannot make a file without a name.
    if ((flags & O_TMPFILE) == O_TMPFILE && strstr(path, STALL_FOLDER) == path)
        return -1;
    return NEXT(open)(path, flags, mode);
}

int stat64(const char *path, struct stat64 *facts) __attribute__((alias("stat")));
int open64(const char *path, int flags, ...) __attribute__((alias("open")));
