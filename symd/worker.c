#include "symd/worker.h"

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "index/outcome.h"
#include "symd/convert.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <zip.h>

struct task {
    const char *path, *member;
    struct debug_id id;
    uint64_t memory_limit, size_limit;
};

static enum status check_size(const struct task *task, uint64_t size, struct error *err)
{
    if (size <= task->size_limit)
        return STATUS_OK;
    return FAIL(err, STATUS_OVER_LIMIT, "the file is over the limit of %" PRIu64 " bytes",
                task->size_limit);
}

static enum status copy_member(const struct task *task, zip_file_t *member, int to,
                               struct error *err)
{
    AUTO_FREE uint8_t *piece = NEW_ARRAY(uint8_t, 256 * KIB);
    for (uint64_t size = 0;;) {
        zip_int64_t got = zip_fread(member, piece, 256 * KIB);
        if (got < 0)
            return FAIL(err, STATUS_MALFORMED, "cannot unpack it: %s", zip_file_strerror(member));
        if (got == 0)
            return STATUS_OK;
        size += (uint64_t)got;
        TRY(check_size(task, size, err));
        TRY(file_write(to, (struct bytes){piece, (size_t)got}, err));
    }
}

static enum status unpack(const struct task *task, struct error *err, int *fd)
{
    zip_t *archive = zip_fdopen(*fd, 0, NULL);
    if (!archive)
        return FAIL(err, STATUS_MALFORMED, "the zip archive is damaged");
    *fd = -1;
    enum status status = file_open_scratch(err, fd);
    zip_file_t *member = zip_fopen(archive, task->member, 0);
    if (!member) {
        bool missing = zip_error_code_zip(zip_get_error(archive)) == ZIP_ER_NOENT;
        status = FAIL(err, missing ? STATUS_NOT_FOUND : STATUS_UNSUPPORTED, "cannot unpack it: %s",
                      zip_strerror(archive));
    } else {
        if (status == STATUS_OK)
            status = copy_member(task, member, *fd, err);
        zip_fclose(member);
    }
    zip_discard(archive);
    return status;
}

static enum status perform(const struct task *task, struct error *err)
{
    AUTO_CLOSE int fd = -1;
    uint64_t size;
    TRY(file_open_regular(task->path, err, &fd, &size));
    TRY(*task->member ? unpack(task, err, &fd) : check_size(task, size, err));
    SCOPED(file_unmap) struct bytes file = {0};
    TRY(file_map(fd, err, &file));
    return convert_to_index(file, &task->id, PROCESS_PASSED_FD, err);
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
