#include "cli/prefetch/inputs.h"

#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/messages.h"
#include "cli/prefetch/manifest.h"
#include "cli/prefetch/traces.h"
#include "objfile/elf.h"
#include "objfile/minidump.h"
#include "objfile/pe.h"
#include "stacks/parser.h"
#include "trace/archive.h"
#include "trace/companions.h"

#include <errno.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#define STANDARD_INPUT "standard input"
#define PIPE_LIMIT (4 * GIB)
#define TEXT_SAMPLE_SIZE 256
#define WHAT_IS_READ                                                                               \
    "prefetch reads traces, minidumps, PE and ELF files, folders, symchk manifests and stacks "    \
    "that were written with --addresses"

struct reading {
    bool all;
    struct wants *wants;
    struct input_counts *counts;
    struct trace_logs logs;
    struct pool visited; // The devices and inodes of folders.
};

struct input {
    struct trace_file file;
    struct bytes contents;
    bool has_path, is_in_folder;
};

static void reading_deinit(struct reading *reading)
{
    trace_logs_deinit(&reading->logs);
    pool_deinit(&reading->visited);
}

static enum status read_pe(const struct input *input, struct wants *wants, struct error *err)
{
    struct code_id code_id;
    struct debug_id id;
    struct bytes path;
    TRY(pe_code_id(input->contents, err, &code_id));
    TRY(pe_find_pdb(input->contents, err, &id, &path));
    AUTO_FREE char *pdb = memory_printf("%.*s", (int)MIN(path.size, INT_MAX), path.data);
    struct symd_module module = {.debug_file = pdb, .debug_id = id.text};
    if (input->has_path) {
        module.code_file = input->file.name;
        module.code_id = code_id.text;
    }
    return wants_add(wants, &module, err);
}

static enum status read_elf(const struct input *input, struct wants *wants, struct error *err)
{
    struct elf_summary elf;
    TRY(elf_summarise(input->contents, err, &elf));
    AUTO_FREE char *name = memory_printf("%.*s", (int)elf.debug_file.size, elf.debug_file.data);
    const struct symd_module module = {
        .debug_file = name,
        .debug_id = elf.id.text,
        .code_file = input->file.name,
        .files = &(struct symd_file){.path = input->file.name},
        .file_count = elf.has_dwarf && input->has_path,
    };
    return wants_add(wants, &module, err);
}

static enum status read_minidump(const struct input *input, struct wants *wants, struct error *err)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    AUTO_VECTOR minidump_modules modules = {0};
    TRY(minidump_read_modules(input->contents, &arena, err, &modules));
    VECTOR_FOR (loaded, &modules) {
        const struct symd_module module = {
            .debug_file = loaded->id.kind == DEBUG_ID_ELF ? loaded->path : loaded->symbol_path,
            .debug_id = loaded->id.text,
            .code_file = loaded->path,
            .code_id = loaded->code_id.text,
        };
        TRY(wants_add(wants, &module, err));
    }
    return STATUS_OK;
}

static struct bytes take_line(struct cursor *text)
{
    const uint8_t *end = text->pos;
    while (end < text->end && *end != '\n' && *end != '\r')
        end++;
    struct bytes line = cursor_bytes(text, (size_t)(end - text->pos));
    if (cursor_u8(text) == '\r' && cursor_left(text) > 0 && *text->pos == '\n')
        cursor_skip(text, 1);
    return line;
}

// Without a parser of stacks, the lines are those of a manifest.
static enum status read_lines(const char *name, struct bytes text, struct stack_parser *parser,
                              struct wants *wants, struct error *err)
{
    size_t number = 1;
    for (struct cursor c = cursor_over(text); cursor_left(&c) > 0; number++) {
        struct bytes line = take_line(&c);
        enum status status = text_skip_byte_order_mark(&line, err);
        if (status == STATUS_OK)
            status = parser ? stack_parser_add_line(parser, line, err)
                            : manifest_read_line(line, wants, err);
        if (status != STATUS_OK) {
            error_prefix(err, "%s:%zu", name, number);
            return status;
        }
    }
    return STATUS_OK;
}

static enum status read_stacks(struct reading *reading, const struct input *input,
                               struct bytes text, struct error *err)
{
    SCOPED(stack_profile_deinit) struct stack_profile profile;
    stack_profile_init(&profile);
    SCOPED(stack_parser_destroy) struct stack_parser *parser = stack_parser_create(&profile);
    TRY(read_lines(input->file.name, text, parser, NULL, err));
    SCOPED(trace_input_deinit) struct trace_input neighbours = {0};
    if (input->has_path)
        companions_add_neighbours(&neighbours, input->file.name);
    return traces_want_profile(&profile, &neighbours, reading->all, reading->wants, err);
}

static enum status read_text(struct reading *reading, const struct input *input, struct error *err)
{
    struct bytes text = input->contents;
    SCOPED(buffer_deinit) struct buffer decoded = {0};
    // This is what `>` writes in Windows PowerShell.
    if (bytes_start_with(text, bytes_of("\xff\xfe"))) {
        text_add_utf16(&decoded, text);
        text = buffer_bytes(&decoded);
    }
    struct bytes start = {text.data, MIN(text.size, TEXT_SAMPLE_SIZE)};
    if (start.size == 0)
        return STATUS_OK;
    if (text_skip_byte_order_mark(&start, err) != STATUS_OK) {
        error_prefix(err, "%s", input->file.name);
        return STATUS_MALFORMED;
    }
    if (memchr(start.data, 0, start.size))
        return FAIL(err, STATUS_UNSUPPORTED, "%s is of another kind; " WHAT_IS_READ,
                    input->file.name);
    if (memmem(start.data, start.size, "# module ", strlen("# module ")) &&
        memchr(start.data, ';', start.size))
        return read_stacks(reading, input, text, err);
    return read_lines(input->file.name, text, NULL, reading->wants, err);
}

static enum status read_trace(struct reading *reading, struct input *input, bool is_zip,
                              struct error *err)
{
    struct trace_file *file = &input->file;
    if (etl_log_recognise(input->contents) && input->has_path)
        return trace_logs_add(&reading->logs, file, err);
    SCOPED(trace_input_deinit) struct trace_input capture = {0};
    TRY(is_zip ? trace_archive_read(&capture, input->has_path ? file->name : "/dev/stdin",
                                    &file->fd, &traces_observer, err)
               : trace_input_add_file(&capture, file->name, &file->fd, file->size, err));
    if (capture.files.count == 0)
        return FAIL(err, STATUS_UNSUPPORTED,
                    "%s is a zip with no trace in it; a bundle is for 'symd add'", file->name);
    if (input->has_path)
        companions_add_neighbours(&capture, file->name);
    return traces_want_capture(&capture, reading->all, reading->wants, err);
}

static void input_deinit(struct input *input)
{
    file_unmap(&input->contents);
    file_close(&input->file.fd);
}

// STATUS_UNSUPPORTED says that the file is of another kind.
static enum status read_input(struct reading *reading, struct input *input, struct error *err)
{
    TRY(file_map(input->file.fd, err, &input->contents));
    struct bytes contents = input->contents;
    bool is_zip = bytes_start_with(contents, bytes_of("PK\3\4"));
    if (is_zip || etl_log_recognise(contents) || trace_format_of(contents) == FORMAT_PERF_DATA)
        return read_trace(reading, input, is_zip, err);

    enum status status;
    if (minidump_recognise(contents))
        status = read_minidump(input, reading->wants, err);
    else if (bytes_start_with(contents, bytes_of("\177ELF")))
        status = read_elf(input, reading->wants, err);
    else if (bytes_start_with(contents, bytes_of("MZ")) &&
             memchr(contents.data, 0, MIN(contents.size, TEXT_SAMPLE_SIZE)))
        status = read_pe(input, reading->wants, err);
    else
        return input->is_in_folder ? STATUS_UNSUPPORTED : read_text(reading, input, err);
    if (status != STATUS_OK)
        error_prefix(err, "%s", input->file.name);
    return status;
}

static enum status read_file(struct reading *reading, const char *path, bool is_in_folder,
                             struct error *err)
{
    SCOPED(input_deinit)
    struct input input = {
        .file = {.name = path, .fd = -1}, .has_path = true, .is_in_folder = is_in_folder};
    TRY(file_open_regular(path, err, &input.file.fd, &input.file.size));
    return read_input(reading, &input, err);
}

static enum status read_standard_input(struct reading *reading, struct error *err)
{
    SCOPED(input_deinit) struct input input = {.file = {.name = STANDARD_INPUT, .fd = -1}};
    TRY(file_open_scratch(err, &input.file.fd));
    uint8_t chunk[64 * KIB];
    for (ssize_t got; (got = read(STDIN_FILENO, chunk, sizeof(chunk))) != 0;) {
        if (got < 0)
            return FAIL(err, STATUS_SYSTEM, "cannot read " STANDARD_INPUT ": %m");
        if ((input.file.size += (size_t)got) > PIPE_LIMIT)
            return FAIL(err, STATUS_OVER_LIMIT,
                        STANDARD_INPUT " is over the limit of 4 GiB; name the file");
        TRY(file_write(input.file.fd, (struct bytes){chunk, (size_t)got}, err));
    }
    return read_input(reading, &input, err);
}

static bool is_first_visit(struct reading *reading, const struct stat *facts)
{
    const uint64_t key[] = {facts->st_dev, facts->st_ino};
    size_t fresh = pool_id_limit(&reading->visited);
    return pool_intern(&reading->visited, (struct bytes){(const uint8_t *)key, sizeof(key)}) ==
           fresh;
}

static enum status read_entry(struct reading *reading, FTS *walk, FTSENT *entry, struct error *err)
{
    switch (entry->fts_info) {
    case FTS_D:
        if (!is_first_visit(reading, entry->fts_statp))
            fts_set(walk, entry, FTS_SKIP);
        return STATUS_OK;
    case FTS_DP:
    case FTS_DC:
        return STATUS_OK;
    case FTS_F:
        return read_file(reading, entry->fts_path, true, err);
    case FTS_DNR:
    case FTS_ERR:
    case FTS_NS:
        errno = entry->fts_errno;
        return errno == ELOOP ? STATUS_UNSUPPORTED
                              : FAIL(err, STATUS_SYSTEM, "cannot read %s: %m", entry->fts_path);
    default:
        return STATUS_UNSUPPORTED;
    }
}

static int by_name(const FTSENT **left, const FTSENT **right)
{
    return strcmp((*left)->fts_name, (*right)->fts_name);
}

static enum status read_folder(struct reading *reading, char *path, struct error *err)
{
    FTS *walk = fts_open((char *[]){path, NULL}, FTS_LOGICAL, by_name);
    if (!walk || access(path, R_OK | X_OK) != 0) {
        error_set(err, "cannot read %s: %m", path);
        if (walk)
            fts_close(walk);
        return STATUS_SYSTEM;
    }
    bool is_full = false;
    for (FTSENT *entry; !is_full && (entry = fts_read(walk));) {
        enum status status = read_entry(reading, walk, entry, err);
        is_full = status == STATUS_OVER_LIMIT && reading->wants->modules.count == MOST_WANTS;
        if (status == STATUS_UNSUPPORTED) {
            reading->counts->skipped++;
        } else if (status != STATUS_OK && !is_full) {
            reading->counts->unreadable++;
            cli_warn("%s", err->message);
        }
    }
    fts_close(walk);
    return is_full ? STATUS_OVER_LIMIT : STATUS_OK;
}

static bool is_from_folders(const struct trace_input *capture, struct cli_operands paths)
{
    VECTOR_FOR (file, &capture->files) {
        for (size_t i = 0; i < paths.count; i++) {
            if (strcmp(paths.items[i], file->name) == 0)
                return false;
        }
    }
    return true;
}

static enum status read_captures(struct reading *reading, struct cli_operands paths,
                                 struct error *err)
{
    for (;;) {
        SCOPED(trace_input_deinit) struct trace_input capture = {0};
        enum status status = trace_logs_take_capture(&reading->logs, err, &capture);
        if (capture.files.count == 0)
            return status;
        status = status ?: traces_want_capture(&capture, reading->all, reading->wants, err);
        if (status == STATUS_OK)
            continue;
        if (!is_from_folders(&capture, paths) || reading->wants->modules.count == MOST_WANTS)
            return status;
        reading->counts->unreadable += capture.files.count;
        cli_warn("left out the capture of %s: %s", capture.files.items[0].name, err->message);
    }
}

enum status inputs_read(struct cli_operands paths, bool all, struct error *err, struct wants *wants,
                        struct input_counts *counts)
{
    SCOPED(reading_deinit) struct reading reading = {.all = all, .wants = wants, .counts = counts};
    for (size_t i = 0; i < paths.count; i++) {
        struct stat facts;
        if (strcmp(paths.items[i], "-") == 0)
            TRY(read_standard_input(&reading, err));
        else if (stat(paths.items[i], &facts) == 0 && S_ISDIR(facts.st_mode))
            TRY(read_folder(&reading, paths.items[i], err));
        else
            TRY(read_file(&reading, paths.items[i], false, err));
    }
    TRY(read_captures(&reading, paths, err));
    wants_sort(wants);
    return STATUS_OK;
}
