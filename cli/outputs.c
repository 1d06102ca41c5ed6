#include "cli/outputs.h"

#include "base/file.h"
#include "cli/progress.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#define USUAL_COLUMNS 80
#define FEWEST_COLUMNS 50

enum status outputs_set_format(const char *text, struct error *err, void *target)
{
    return report_format_by_name(text, err, &((struct outputs *)target)->format);
}

enum status outputs_add_path(const char *text, struct error *err, void *target)
{
    (void)err;
    struct outputs *outputs = target;
    VECTOR_PUSH(&outputs->list, (struct output){.path = strcmp(text, "-") == 0 ? NULL : text});
    return STATUS_OK;
}

void outputs_deinit(struct outputs *outputs)
{
    VECTOR_FREE(&outputs->list);
}

// Hours of reading must not end in finding that the folder is missing.
enum status outputs_check_writable(const char *path, struct cli_operands inputs, struct error *err)
{
    struct stat target, input;
    if (stat(path, &target) != 0) {
        AUTO_FREE char *copy = memory_copy_text(path);
        if (access(dirname(copy), W_OK) != 0)
            return FAIL(err, STATUS_SYSTEM, "cannot write %s: %m", path);
        return STATUS_OK;
    }
    if (S_ISDIR(target.st_mode))
        return FAIL(err, STATUS_USAGE, "cannot write %s: it is a folder", path);
    if (access(path, W_OK) != 0)
        return FAIL(err, STATUS_SYSTEM, "cannot write %s: %m", path);
    for (size_t i = 0; i < inputs.count; i++) {
        if (stat(inputs.items[i], &input) == 0 && input.st_dev == target.st_dev &&
            input.st_ino == target.st_ino)
            return FAIL(err, STATUS_USAGE, "will not overwrite the input %s", path);
    }
    return STATUS_OK;
}

enum status outputs_prepare(struct outputs *outputs, const char *default_format,
                            struct cli_operands inputs, struct error *err)
{
    const struct report_format *usual = outputs->format;
    if (!usual)
        TRY(report_format_by_name(default_format, err, &usual));

    bool usual_is_written = false;
    VECTOR_FOR (output, &outputs->list) {
        enum status named = output->path ? report_format_by_path(output->path, err, &output->format)
                                         : STATUS_NOT_FOUND;
        if (named == STATUS_USAGE && !outputs->format)
            return named;
        if (named != STATUS_OK) {
            output->format = usual;
            usual_is_written = true;
        }
        if (output->path)
            TRY(outputs_check_writable(output->path, inputs, err));
    }
    if (outputs->list.count == 0 || (outputs->format && !usual_is_written))
        VECTOR_PUSH(&outputs->list, (struct output){.format = usual});
    return STATUS_OK;
}

bool outputs_have_whole_lists(const struct outputs *outputs)
{
    VECTOR_FOR (output, &outputs->list) {
        if (output->format->has_whole_lists)
            return true;
    }
    return false;
}

bool outputs_have_tables(const struct outputs *outputs)
{
    VECTOR_FOR (output, &outputs->list) {
        if (output->format->has_tables)
            return true;
    }
    return false;
}

bool outputs_have_frames(const struct outputs *outputs)
{
    VECTOR_FOR (output, &outputs->list) {
        if (output->format->has_frames)
            return true;
    }
    return false;
}

bool outputs_have_stacks(const struct outputs *outputs)
{
    VECTOR_FOR (output, &outputs->list) {
        if (!output->format->has_frames)
            return true;
    }
    return false;
}

static enum status write_to(int fd, const struct output *output, const struct report *report,
                            struct error *err)
{
    unsigned columns = terminal_columns(fd) ?: USUAL_COLUMNS;
    struct report_sink sink = {.fd = fd, .columns = MAX(columns, FEWEST_COLUMNS)};
    output->format->write(report, &sink);
    enum status status = report_sink_finish(&sink, err);
    if (status != STATUS_OK)
        error_prefix(err, "%s", output->path ?: "standard output");
    return status;
}

static enum status write_in_place(const struct output *output, const struct report *report,
                                  struct error *err)
{
    // Without O_NONBLOCK, opening a FIFO that nobody reads would wait for ever.
    AUTO_CLOSE int fd = open(output->path, O_WRONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fcntl(fd, F_SETFL, 0) != 0)
        return FAIL(err, STATUS_SYSTEM, "cannot write %s: %m", output->path);
    return write_to(fd, output, report, err);
}

static enum status write_file(const struct output *output, const struct report *report,
                              struct error *err)
{
    struct stat old;
    bool exists = stat(output->path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return write_in_place(output, report, err);

    AUTO_FREE char *path = realpath(output->path, NULL) ?: memory_copy_text(output->path);
    AUTO_FREE char *folder = memory_copy_text(path);
    SCOPED(tempfile_discard) struct tempfile file = TEMPFILE_NONE;
    TRY(tempfile_open(dirname(folder), err, &file));
    if (exists)
        fchmod(file.fd, old.st_mode & ACCESSPERMS);
    TRY(write_to(file.fd, output, report, err));
    return tempfile_commit(&file, path, err);
}

enum status outputs_write(const struct outputs *outputs, const struct report *report,
                          struct error *err)
{
    progress_clear();
    // Files first, since a reader that closes the pipe ends this process.
    VECTOR_FOR (output, &outputs->list) {
        if (output->path)
            TRY(write_file(output, report, err));
    }
    VECTOR_FOR (output, &outputs->list) {
        if (!output->path)
            TRY(write_to(STDOUT_FILENO, output, report, err));
    }
    return STATUS_OK;
}
