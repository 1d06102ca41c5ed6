#include "symd/instance.h"

#include "base/file.h"
#include "symd/listen.h"
#include "wire/local.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define HANDOVER_TIME (3 * SECOND)

// Every daemon locks the first byte. One in the foreground locks the second as well.
#define ON_DEMAND_LENGTH 1
#define FOREGROUND_LENGTH 2

static void pause_briefly(void)
{
    nanosleep(&(struct timespec){.tv_nsec = MILLISECOND / 2}, NULL);
}

static bool find_holder(int lock, struct flock *holder)
{
    *holder = (struct flock){.l_type = F_WRLCK, .l_len = ON_DEMAND_LENGTH};
    return fcntl(lock, F_GETLK, holder) == 0 && holder->l_type != F_UNLCK;
}

static bool signal_and_wait(int lock, pid_t pid, int signal)
{
    kill(pid, signal);
    kill(pid, SIGCONT);
    struct deadline deadline = deadline_in(HANDOVER_TIME);
    for (struct flock holder; find_holder(lock, &holder) && holder.l_pid == pid; pause_briefly()) {
        if (deadline_passed(deadline))
            return false;
    }
    return true;
}

static enum status stop_holder(int lock, pid_t pid, struct error *err)
{
    if (pid <= 0)
        return FAIL(err, STATUS_SYSTEM, "the daemon runs in another container; stop it there");
    if (!signal_and_wait(lock, pid, SIGTERM) && !signal_and_wait(lock, pid, SIGKILL))
        return FAIL(err, STATUS_TIMED_OUT, "the daemon, process %d, does not end", (int)pid);
    return STATUS_OK;
}

// The holder may be starting or leaving, in which case it soon listens or lets go.
static enum status take_lock(const struct instance *instance, bool on_demand, struct error *err,
                             bool *claimed)
{
    struct flock wanted = {.l_type = F_WRLCK,
                           .l_len = on_demand ? ON_DEMAND_LENGTH : FOREGROUND_LENGTH};
    for (struct deadline deadline = deadline_in(HANDOVER_TIME);; pause_briefly()) {
        *claimed = fcntl(instance->lock, F_SETLK, &wanted) == 0;
        if (*claimed)
            return STATUS_OK;
        if (errno != EAGAIN && errno != EACCES)
            return FAIL(err, STATUS_SYSTEM, "cannot lock %s: %m", instance->folder_path);
        if (deadline_passed(deadline))
            return FAIL(err, STATUS_TIMED_OUT, "another daemon holds the cache; run 'symd stop'");
        struct flock holder;
        if (!on_demand && find_holder(instance->lock, &holder) &&
            holder.l_len == ON_DEMAND_LENGTH) {
            TRY(stop_holder(instance->lock, holder.l_pid, err));
            deadline = deadline_in(HANDOVER_TIME);
        } else if (listen_is_taken(instance->folder)) {
            return STATUS_OK;
        }
    }
}

enum status instance_claim(const char *cache_dir, bool on_demand, struct error *err,
                           struct instance *instance, bool *claimed)
{
    instance->folder_path = local_folder_path(cache_dir);
    TRY(file_make_folders(instance->folder_path, 0700, err));
    TRY(local_folder_open(cache_dir, err, &instance->folder));
    instance->lock = openat(instance->folder, LOCAL_LOCK, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (instance->lock < 0)
        return FAIL(err, STATUS_SYSTEM, "cannot write in %s: %m", instance->folder_path);
    return take_lock(instance, on_demand, err, claimed);
}

bool instance_holds_folder(const struct instance *instance)
{
    AUTO_FREE char *path = memory_printf("%s/" LOCAL_LOCK, instance->folder_path);
    struct stat held, named;
    return fstat(instance->lock, &held) == 0 && stat(path, &named) == 0 &&
           held.st_ino == named.st_ino && held.st_dev == named.st_dev;
}

bool instance_is_reachable(const struct instance *instance)
{
    return instance_holds_folder(instance) &&
           faccessat(instance->folder, LOCAL_SOCKET, F_OK, 0) == 0;
}

pid_t instance_holder(const char *cache_dir)
{
    AUTO_FREE char *folder = local_folder_path(cache_dir);
    AUTO_FREE char *path = memory_printf("%s/" LOCAL_LOCK, folder);
    AUTO_CLOSE int lock = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct flock holder;
    return lock >= 0 && find_holder(lock, &holder) ? holder.l_pid : 0;
}

enum status instance_stop(const char *cache_dir, struct error *err, bool *was_running)
{
    *was_running = false;
    AUTO_CLOSE int folder = -1;
    enum status status = local_folder_open(cache_dir, err, &folder);
    if (status != STATUS_OK)
        return status == STATUS_NOT_FOUND ? STATUS_OK : status;
    AUTO_CLOSE int lock = openat(folder, LOCAL_LOCK, O_RDONLY | O_CLOEXEC);
    struct flock holder;
    *was_running = lock >= 0 && find_holder(lock, &holder);
    return *was_running ? stop_holder(lock, holder.l_pid, err) : STATUS_OK;
}
