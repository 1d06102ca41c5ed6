// Reads units in child processes, which send them back through pipes when all are taken.
#include "base/file.h"
#include "base/parallel.h"
#include "index/draft.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define TABLE_COUNT 5

struct job {
    struct index_builder *builder;
    struct draft_unit *units;
    size_t count;
    index_unit_reader *read;
    void *context;
    atomic_size_t *next_unit; // Shared by the children.
};

/** The tables of the unit follow this or, if it failed, a `struct error`. */
struct parcel {
    size_t nth;
    enum status status;
    struct draft_unit unit;
};

struct table {
    void *pointer_variable;
    size_t size;
};

struct child {
    pid_t pid;
    FILE *pipe;
};

struct failure {
    size_t nth;
    enum status status;
    struct error *err;
};

static void list_tables(struct draft_unit *unit, struct table tables[TABLE_COUNT])
{
    tables[0] = (struct table){(void *)&unit->rows, unit->counts.rows * sizeof(*unit->rows)};
    tables[1] = (struct table){(void *)&unit->scopes, unit->counts.scopes * sizeof(*unit->scopes)};
    tables[2] =
        (struct table){(void *)&unit->strings, unit->counts.strings * sizeof(*unit->strings)};
    tables[3] = (struct table){(void *)&unit->text, unit->counts.text};
    tables[4] = (struct table){(void *)&unit->pieces, unit->piece_count * sizeof(*unit->pieces)};
}

static void send_parcel(struct parcel *parcel, const struct error *err, FILE *pipe)
{
    fwrite(parcel, sizeof(*parcel), 1, pipe);
    if (parcel->status != STATUS_OK) {
        fwrite(err, sizeof(*err), 1, pipe);
        return;
    }
    struct table tables[TABLE_COUNT];
    list_tables(&parcel->unit, tables);
    for (const struct table *table = tables; table < tables + TABLE_COUNT; table++) {
        if (table->size > 0)
            fwrite(*(void **)table->pointer_variable, table->size, 1, pipe);
    }
}

static _Noreturn void run_child(const struct job *job, unsigned number, pid_t parent, int fd)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    FILE *pipe = fdopen(fd, "w");
    if (getppid() != parent || !pipe)
        _exit(EXIT_FAILURE);
    struct index_unit *unit = draft_unit_create();
    VECTOR(struct parcel) parcels = {0};
    struct error err = {""};
    for (size_t nth; (nth = atomic_fetch_add(job->next_unit, 1)) < job->count;) {
        struct parcel parcel = {.nth = nth};
        parcel.status = job->read(job->context, nth, number, unit, &err);
        draft_unit_finish(unit, &job->builder->memory, &parcel.unit);
        VECTOR_PUSH(&parcels, parcel);
        if (parcel.status != STATUS_OK)
            *job->next_unit = job->count;
    }
    VECTOR_FOR (parcel, &parcels)
        send_parcel(parcel, &err, pipe);
    _exit(ferror(pipe) || fclose(pipe) != 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

static bool start_child(const struct job *job, unsigned number, struct child *child)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    pid_t parent = getpid();
    child->pid = fork();
    if (child->pid == 0)
        run_child(job, number, parent, ends[1]);
    file_close(&ends[1]);
    if (child->pid < 0) {
        file_close(&ends[0]);
        return false;
    }
    child->pipe = fdopen(ends[0], "r");
    if (!child->pipe)
        memory_exhausted();
    return true;
}

static void note_failure(struct failure *first, size_t nth, enum status status,
                         const struct error *err)
{
    if (first->status != STATUS_OK && first->nth <= nth)
        return;
    first->nth = nth;
    first->status = status;
    *first->err = *err;
}

static bool receive_parcel(const struct job *job, FILE *pipe, struct failure *first)
{
    struct parcel parcel;
    if (fread(&parcel, sizeof(parcel), 1, pipe) != 1 || parcel.nth >= job->count)
        return false;
    if (parcel.status != STATUS_OK) {
        struct error err;
        if (fread(&err, sizeof(err), 1, pipe) == 1)
            note_failure(first, parcel.nth, parcel.status, &err);
        return false;
    }
    struct table tables[TABLE_COUNT];
    list_tables(&parcel.unit, tables);
    for (const struct table *table = tables; table < tables + TABLE_COUNT; table++) {
        void *room = draft_take(&job->builder->memory, table->size);
        *(void **)table->pointer_variable = room;
        if (table->size > 0 && fread(room, table->size, 1, pipe) != 1)
            return false;
    }
    job->units[parcel.nth] = parcel.unit;
    return true;
}

static enum status check_end(struct child child, struct error *err)
{
    int end;
    if (waitpid(child.pid, &end, 0) < 0)
        return FAIL(err, STATUS_SYSTEM, "cannot wait for a process: %m");
    if (WIFEXITED(end) && WEXITSTATUS(end) == MEMORY_EXIT_STATUS)
        memory_exhausted();
    int signal = WIFSIGNALED(end) ? WTERMSIG(end) : 0;
    if (signal == SIGSEGV || signal == SIGABRT || signal == SIGFPE || signal == SIGILL)
        return FAIL(err, STATUS_MALFORMED, "reading it crashed the worker (SIG%s)",
                    sigabbrev_np(signal));
    return end == 0 ? STATUS_OK
                    : FAIL(err, STATUS_SYSTEM, "a process that was reading it ended early");
}

static enum status run_children(const struct job *job, struct error *err)
{
    struct child children[PARALLEL_MAX_THREADS];
    unsigned wanted = (unsigned)MIN(parallel_thread_count(), job->count), started = 0;
    // A process that cannot start only leaves more units for the others.
    while (started < wanted && start_child(job, started, &children[started]))
        started++;
    if (started == 0 && wanted > 0)
        return FAIL(err, STATUS_SYSTEM, "cannot start a process: %m");

    struct failure first = {.err = err};
    for (const struct child *child = children; child < children + started; child++) {
        while (receive_parcel(job, child->pipe, &first)) {
        }
        fclose(child->pipe);
        struct error cause;
        enum status status = check_end(*child, &cause);
        if (status != STATUS_OK) {
            *job->next_unit = job->count;
            note_failure(&first, 0, status, &cause);
        }
    }
    return first.status;
}

enum status index_builder_add_units_in_processes(struct index_builder *builder, size_t count,
                                                 index_unit_reader *read, void *context,
                                                 struct error *err)
{
    size_t first_unit = builder->units.count;
    VECTOR_RESERVE(&builder->units, count);
    VECTOR_PAD_TO(&builder->units, first_unit + count);
    atomic_size_t *next_unit =
        mmap(NULL, sizeof(*next_unit), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (next_unit == MAP_FAILED)
        memory_exhausted();
    struct job job = {builder, builder->units.items + first_unit, count, read, context, next_unit};
    enum status status = run_children(&job, err);
    munmap(next_unit, sizeof(*next_unit));
    if (status == STATUS_OK)
        draft_collect_pieces(builder, first_unit);
    return status;
}
