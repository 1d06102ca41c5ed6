#include "symd/worker.h"

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "index/outcome.h"
#include "symd/convert.h"
#include "symd/unpack.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>

struct task {
    const char *path, *member;
    struct debug_id id;
    uint64_t memory_limit, size_limit;
};

static enum status perform(const struct task *task, struct error *err)
{
    AUTO_CLOSE int fd = -1;
    uint64_t size;
    TRY(file_open_regular(task->path, err, &fd, &size));
    TRY(*task->member ? unpack_zip(task->member, task->size_limit, err, &fd)
                      : unpack_check_size(size, task->size_limit, err));
    SCOPED(file_unmap) struct bytes file = {0};
    TRY(file_map(fd, err, &file));
    if (unpack_is_cabinet(file)) {
        TRY(unpack_cabinet(file, task->size_limit, err, &fd));
        file_unmap(&file);
        TRY(file_map(fd, err, &file));
    }
    return convert_to_index(file, task->path, &task->id, PROCESS_PASSED_FD, err);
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

static bool parse_id(const char *text, const char *kind, struct debug_id *id)
{
    return !*text ||
           (strcmp(kind, "image") == 0 ? code_id_parse : debug_id_parse)(bytes_of(text), id);
}

int worker_main(int argc, char **argv)
{
    struct task task = {0};
    if (argc != 7 || !parse_id(argv[3], argv[6], &task.id) ||
        !text_parse_decimal(bytes_of(argv[4]), &task.memory_limit) ||
        !text_parse_decimal(bytes_of(argv[5]), &task.size_limit)) {
        fputs("symd: the worker is for the daemon to run\n", stderr);
        return EXIT_FAILURE;
    }
    task.path = argv[1];
    task.member = argv[2];
    confine(&task);
    struct error err = {""};
    enum status status = perform(&task, &err);
    printf("%c%s", outcome_of(status), status == STATUS_OK ? "" : err.message);
    return EXIT_SUCCESS;
}
