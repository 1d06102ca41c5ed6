#include "cache/lock.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

enum status lock_take(const char *folder, struct deadline deadline, struct error *err, int *lock)
{
    *lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*lock < 0)
        return FAIL(err, STATUS_SYSTEM, "cannot open %s: %m", folder);
    for (int64_t pause = 50 * MICROSECOND; flock(*lock, LOCK_EX | LOCK_NB) != 0;) {
        if (errno != EWOULDBLOCK)
            return FAIL(err, STATUS_SYSTEM, "cannot lock %s: %m", folder);
        if (deadline_passed(deadline))
            return FAIL(err, STATUS_TIMED_OUT, "another process keeps %s locked", folder);
        nanosleep(&(struct timespec){.tv_nsec = pause}, NULL);
        pause = MIN(pause * 2, MILLISECOND);
    }
    return STATUS_OK;
}

void lock_release(int *lock)
{
    // A child that is being started has the descriptor too, so closing it is not enough.
    if (*lock >= 0)
        flock(*lock, LOCK_UN);
    file_close(lock);
}
