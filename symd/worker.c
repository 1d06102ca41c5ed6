#include "symd/worker.h"

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "index/outcome.h"
#include "symd/convert.h"
#include "symd/unpack.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>

struct task {
    const char *path, *member, *copy;
    struct debug_id id;
    uint64_t memory_limit, size_limit;
};

// The copy is what is read, so that a file that is still being written cannot differ from its
// index.
static enum status read_copy(const struct task *task, int fd, struct error *err,
                             struct buffer *name, struct buffer *report)
{
    AUTO_CLOSE int copy = open(task->copy, O_RDWR | O_CLOEXEC);
    if (copy < 0)
        return FAIL(err, STATUS_SYSTEM, "cannot open %s: %m", task->copy);
    TRY(file_copy(fd, copy, err));
    SCOPED(file_unmap) struct bytes file = {0};
    TRY(file_map(copy, err, &file));
    struct debug_id id;
    TRY(convert_identify(file, err, &id, name));
    buffer_printf(report, "%s %s %s", worker_kind_of(&id), id.text, buffer_text(name));
    return convert_to_index(file, task->path, &id, PROCESS_PASSED_FD, err);
}

static enum status perform(const struct task *task, struct error *err, struct buffer *report)
{
    AUTO_CLOSE int fd = -1;
    uint64_t size;
    TRY(file_open_regular(task->path, err, &fd, &size));
    TRY(*task->member ? unpack_zip(task->member, task->size_limit, err, &fd)
                      : unpack_check_size(size, task->size_limit, err));
    SCOPED(file_unmap) struct bytes file = {0};
    SCOPED(buffer_deinit) struct buffer name = {0};
    TRY(file_map(fd, err, &file));
    if (unpack_is_cabinet(file)) {
        TRY(unpack_cabinet(file, task->size_limit, err, &fd, &name));
        file_unmap(&file);
        TRY(file_map(fd, err, &file));
    }
    return *task->copy ? read_copy(task, fd, err, &name, report)
                       : convert_to_index(file, task->path, &task->id, PROCESS_PASSED_FD, err);
}

static void confine(const struct task *task)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "symd-worker");
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    (void)task; // A sanitizer's shadow memory alone is over any limit.
#else
    // RLIMIT_AS would count the mapped input too.
    setrlimit(RLIMIT_DATA, &(struct rlimit){task->memory_limit, task->memory_limit});
#endif
}

static enum symbol_status outcome_of(enum status status)
{
    switch (status) {
    case STATUS_OK:
        return SYMBOLS_FOUND;
    case STATUS_MALFORMED:
        return SYMBOLS_MALFORMED;
    case STATUS_UNSUPPORTED:
        return SYMBOLS_UNSUPPORTED;
    case STATUS_MISMATCHED:
        return SYMBOLS_MISMATCHED;
    case STATUS_OVER_LIMIT:
        return SYMBOLS_OVER_LIMIT;
    case STATUS_NOT_FOUND:
        return SYMBOLS_NOT_FOUND;
    default:
        return SYMBOLS_UNREACHABLE;
    }
}

const char *worker_kind_of(const struct debug_id *id)
{
    return id->kind == DEBUG_ID_IMAGE ? "image" : "symbols";
}

bool worker_parse_id(const char *text, const char *kind, struct debug_id *id)
{
    return !*text ||
           (strcmp(kind, "image") == 0 ? code_id_parse : debug_id_parse)(bytes_of(text), id);
}

int worker_main(int argc, char **argv)
{
    struct task task = {0};
    if (argc != 8 || !worker_parse_id(argv[3], argv[6], &task.id) ||
        !text_parse_decimal(bytes_of(argv[4]), &task.memory_limit) ||
        !text_parse_decimal(bytes_of(argv[5]), &task.size_limit)) {
        fputs("symd: the worker is for the daemon to run\n", stderr);
        return EXIT_FAILURE;
    }
    task.path = argv[1];
    task.member = argv[2];
    task.copy = argv[7];
    confine(&task);
    struct error err = {""};
    SCOPED(buffer_deinit) struct buffer report = {0};
    enum status status = perform(&task, &err, &report);
    printf("%c%s", outcome_of(status), status == STATUS_OK ? buffer_text(&report) : err.message);
    return EXIT_SUCCESS;
}
