#include "symd/workers.h"

#include "base/process.h"
#include "base/text.h"
#include "base/thread.h"
#include "symd/worker.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#define BASE_MEMORY (32 * MIB)
#define STALL_TIME (15 * SECOND)

struct workers {
    struct worker_limits limits;
    uint64_t size_limit;
    char *memory_limit, *scratch_setting;
    pthread_mutex_t lock;
    pthread_cond_t memory_freed;
    uint64_t memory_promised;
};

struct workers *workers_create(const struct worker_limits *limits, uint64_t file_size_limit,
                               const char *scratch)
{
    struct workers *workers = NEW(struct workers);
    workers->limits = *limits;
    workers->memory_limit = memory_printf("%" PRIu64, limits->memory);
    workers->size_limit = file_size_limit;
    workers->scratch_setting = memory_printf("TMPDIR=%s", scratch);
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->memory_freed, NULL);
    return workers;
}

// Those running end within their time limit, and a worker that is alone is always let in.
static void promise_memory(struct workers *workers, uint64_t size)
{
    LOCK_SCOPE(&workers->lock);
    while (workers->memory_promised > 0 &&
           workers->memory_promised + size > workers->limits.total_memory)
        pthread_cond_wait(&workers->memory_freed, &workers->lock);
    workers->memory_promised += size;
}

static void return_memory(struct workers *workers, uint64_t size)
{
    LOCK_SCOPE(&workers->lock);
    workers->memory_promised -= size;
    pthread_cond_broadcast(&workers->memory_freed);
}

static enum symbol_status read_report(const struct workers *workers, int wait_status,
                                      struct buffer *report, struct error *reason)
{
    int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    if (signal == 0 && WEXITSTATUS(wait_status) == MEMORY_EXIT_STATUS)
        return FAIL(reason, SYMBOLS_OVER_LIMIT,
                    "indexing it needs more than the limit of %" PRIu64 " MiB of memory",
                    workers->limits.memory / MIB);
    if (signal == SIGSEGV || signal == SIGABRT || signal == SIGFPE || signal == SIGILL)
        return FAIL(reason, SYMBOLS_MALFORMED, "reading it crashed the worker (SIG%s)",
                    sigabbrev_np(signal));
    if (wait_status != 0 || report->size == 0 || report->data[0] >= SYMBOL_STATUS_COUNT ||
        report->data[0] == SYMBOLS_PENDING)
        return FAIL(reason, SYMBOLS_UNREACHABLE, "the worker that was reading it ended early");
    error_set(reason, "%s", buffer_text(report) + 1);
    return (enum symbol_status)report->data[0];
}

static enum symbol_status run(struct workers *workers, const struct worker_input *input, int fd,
                              const char *copy, struct error *reason)
{
    AUTO_FREE char *size_limit =
        memory_printf("%" PRIu64, input->size_limit ?: workers->size_limit);
    struct process_spec spec = {
        .program = "/proc/self/exe", // Still this build after an upgrade has replaced the file.
        .arguments = (const char *[]){"symd", "worker", input->path, input->member, input->id->text,
                                      workers->memory_limit, size_limit, worker_kind_of(input->id),
                                      copy, NULL},
        .setting = workers->scratch_setting,
        .passed_fd = fd,
        .shares_stderr = true,
        .stall_time = STALL_TIME,
    };
    uint64_t memory = MIN(BASE_MEMORY + 2 * input->size, workers->limits.memory);
    SCOPED(buffer_deinit) struct buffer report = {0};
    int wait_status;
    promise_memory(workers, memory);
    enum status status =
        process_run(&spec, deadline_in(workers->limits.time), reason, &report, &wait_status);
    return_memory(workers, memory);

    if (status == STATUS_TIMED_OUT)
        return FAIL(reason, SYMBOLS_OVER_LIMIT, "indexing it took more than the limit of %g s",
                    duration_seconds(workers->limits.time));
    if (status != STATUS_OK)
        return SYMBOLS_UNREACHABLE;
    return read_report(workers, wait_status, &report, reason);
}

enum symbol_status workers_run(struct workers *workers, const struct worker_input *input, int fd,
                               struct error *reason)
{
    return run(workers, input, fd, "", reason);
}

enum symbol_status workers_take_in(struct workers *workers, const struct worker_input *input,
                                   int fd, const char *copy, struct error *reason,
                                   struct worker_identity *identity)
{
    enum symbol_status status = run(workers, input, fd, copy, reason);
    if (status != SYMBOLS_FOUND)
        return status;
    char *name = reason->message;
    const char *kind = strsep(&name, " "), *id = strsep(&name, " ");
    if (!name || !*id || !worker_parse_id(id, kind, &identity->id))
        return FAIL(reason, SYMBOLS_MALFORMED, "its id cannot be read");
    struct bytes base = text_base_name(bytes_of(name));
    snprintf(identity->name, sizeof(identity->name), "%.*s", (int)base.size, (char *)base.data);
    return status;
}
