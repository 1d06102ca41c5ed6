#include "base/process.h"

#include "base/file.h"
#include "base/map.h"
#include "base/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define OUTPUT_LIMIT (4 * KIB)
#define LOOKS_PER_STALL 5

typedef VECTOR(const char *) setting_list;

static void choose_environment(const char *extra, setting_list *settings)
{
    static const char *const kept[] = {"SYMD_THREADS=", "LD_",           "ASAN_OPTIONS=",
                                       "LSAN_OPTIONS=", "TSAN_OPTIONS=", "UBSAN_OPTIONS="};
    for (char **setting = environ; setting && *setting; setting++) {
        for (size_t i = 0; i < ARRAY_COUNT(kept); i++) {
            if (bytes_start_with(bytes_of(*setting), bytes_of(kept[i])))
                VECTOR_PUSH(settings, *setting);
        }
    }
    VECTOR_PUSH(settings, extra);
    VECTOR_PUSH(settings, NULL);
}

static void arrange_files(const struct process_spec *spec, int output,
                          posix_spawn_file_actions_t *files)
{
    posix_spawn_file_actions_init(files);
    posix_spawn_file_actions_adddup2(files, output, STDOUT_FILENO);
    if (spec->passed_fd >= 0)
        posix_spawn_file_actions_adddup2(files, spec->passed_fd, PROCESS_PASSED_FD);
    posix_spawn_file_actions_addclosefrom_np(files, PROCESS_PASSED_FD + (spec->passed_fd >= 0));
    posix_spawn_file_actions_addopen(files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!spec->shares_stderr)
        posix_spawn_file_actions_addopen(files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_addchdir_np(files, "/");
}

static enum status spawn(const struct process_spec *spec, int output, struct error *err, pid_t *pid)
{
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID);
    posix_spawn_file_actions_t files;
    arrange_files(spec, output, &files);
    AUTO_VECTOR setting_list settings = {0};
    choose_environment(spec->setting, &settings);

    int failure = posix_spawn(pid, spec->program, &files, &attributes,
                              (char *const *)spec->arguments, (char *const *)settings.items);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    if (failure != 0)
        return FAIL(err, STATUS_SYSTEM, "cannot run %s: %s", spec->program, strerror(failure));
    return STATUS_OK;
}

static bool read_to_end(int fd, struct deadline deadline, struct buffer *output)
{
    do {
        struct pollfd readable = {.fd = fd, .events = POLLIN};
        if (poll(&readable, 1, deadline_left_ms(deadline)) <= 0)
            continue;
        ssize_t got = read(fd, buffer_reserve(output, OUTPUT_LIMIT), OUTPUT_LIMIT);
        if (got == 0)
            return true;
        if (got > 0)
            output->size = MIN(output->size + (size_t)got, OUTPUT_LIMIT);
    } while (!deadline_passed(deadline));
    return false;
}

// Changes when any process of the session uses the processor, faults in a page or reads.
static uint64_t activity_of(pid_t session)
{
    uint64_t digest = 0;
    glob_t found = {0};
    glob("/proc/[0-9]*", GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < 2 * found.gl_pathc; i++) {
        const char *folder = found.gl_pathv[i / 2];
        if (getsid((pid_t)strtol(folder + strlen("/proc/"), NULL, 10)) != session)
            continue;
        AUTO_FREE char *path = memory_printf("%s/%s", folder, i % 2 ? "io" : "stat");
        AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
        uint8_t text[KIB];
        ssize_t size = fd < 0 ? 0 : read(fd, text, sizeof(text));
        for (ssize_t at = 0; at < size; at++)
            digest = map_mix(digest ^ text[at]);
    }
    globfree(&found);
    return digest;
}

static enum status read_while_active(const struct process_spec *spec, pid_t pid, int fd,
                                     struct deadline deadline, struct buffer *output)
{
    uint64_t activity = 0;
    for (int idle_looks = 0; idle_looks < LOOKS_PER_STALL;) {
        int64_t wait =
            MIN(spec->stall_time / LOOKS_PER_STALL ?: INT64_MAX, deadline_left(deadline));
        if (read_to_end(fd, deadline_in(wait), output))
            return STATUS_OK;
        if (deadline_passed(deadline))
            return STATUS_TIMED_OUT;
        uint64_t before = activity;
        activity = activity_of(pid);
        idle_looks = activity != 0 && activity == before ? idle_looks + 1 : 0;
    }
    return STATUS_SYSTEM;
}

// Its output closes a moment before a process can be reaped.
static bool reap(pid_t pid, struct deadline deadline, int *wait_status)
{
    for (int64_t pause = 20 * MICROSECOND; waitpid(pid, wait_status, WNOHANG) == 0;) {
        if (deadline_passed(deadline))
            return false;
        nanosleep(&(struct timespec){.tv_nsec = pause}, NULL);
        pause = MIN(pause * 2, MILLISECOND);
    }
    return true;
}

static void *reap_eventually(void *pid)
{
    waitpid(*(pid_t *)pid, NULL, 0);
    free(pid);
    return NULL;
}

// A process that is stuck on a dead mount can outlast SIGKILL, so the caller does not wait for it.
static void abandon(pid_t pid)
{
    if (waitpid(pid, NULL, WNOHANG) != 0)
        return;
    kill(pid, SIGKILL);
    pid_t *copy = NEW(pid_t);
    *copy = pid;
    if (!thread_start(reap_eventually, copy))
        reap_eventually(copy);
}

enum status process_run(const struct process_spec *spec, struct deadline deadline,
                        struct error *err, struct buffer *output, int *wait_status)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return FAIL(err, STATUS_SYSTEM, "cannot run %s: %m", spec->program);
    AUTO_CLOSE int reading = ends[0];
    pid_t pid;
    enum status status = spawn(spec, ends[1], err, &pid);
    close(ends[1]);
    TRY(status);

    *wait_status = 0;
    status = read_while_active(spec, pid, reading, deadline, output);
    if (status == STATUS_OK && reap(pid, deadline, wait_status))
        return STATUS_OK;
    abandon(pid);
    if (status == STATUS_SYSTEM)
        return FAIL(err, status,
                    "reading it made no progress for %g s; its disk or share may have stalled",
                    duration_seconds(spec->stall_time));
    return FAIL(err, STATUS_TIMED_OUT, "%s did not finish in time", spec->program);
}
