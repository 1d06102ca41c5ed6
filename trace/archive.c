#include "trace/archive.h"

#include "base/file.h"
#include "base/text.h"
#include "trace/companions.h"
#include "trace/trace.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <sys/statvfs.h>
#include <zip.h>

#define CHUNK_SIZE (256 * KIB)

/** Reads one member. libzip's own inflating takes longer than all the rest of a translation. */
struct member_reader {
    zip_file_t *file;
    bool is_deflated;
    enum trace_format wanted;
    uint32_t crc;
    struct inflate_state inflater;
    uint8_t packed[CHUNK_SIZE], chunk[CHUNK_SIZE];
};

static void close_archive(zip_t **archive)
{
    if (*archive)
        zip_discard(*archive);
}

static void close_member(zip_file_t **file)
{
    if (*file)
        zip_fclose(*file);
}

static enum status read_stored(struct member_reader *reader, uint8_t *to, struct error *err,
                               size_t *size)
{
    zip_int64_t got = zip_fread(reader->file, to, CHUNK_SIZE);
    if (got < 0)
        return FAIL(err, STATUS_MALFORMED, "%s", zip_file_strerror(reader->file));
    *size = (size_t)got;
    return STATUS_OK;
}

// Fills the reader's chunk. A size of 0 is the end.
static enum status read_chunk(struct member_reader *reader, struct error *err, size_t *size)
{
    if (!reader->is_deflated)
        return read_stored(reader, reader->chunk, err, size);

    struct inflate_state *inflater = &reader->inflater;
    inflater->next_out = reader->chunk;
    inflater->avail_out = CHUNK_SIZE;
    while (inflater->avail_out > 0 && inflater->block_state != ISAL_BLOCK_FINISH) {
        size_t packed_size = inflater->avail_in;
        if (packed_size == 0) {
            TRY(read_stored(reader, reader->packed, err, &packed_size));
            inflater->next_in = reader->packed;
            inflater->avail_in = (uint32_t)packed_size;
        }
        uint32_t room = inflater->avail_out;
        if (isal_inflate(inflater) != ISAL_DECOMP_OK)
            return FAIL(err, STATUS_MALFORMED, "its compressed data is damaged");
        if (inflater->avail_out == room && inflater->avail_in == packed_size)
            break;
    }
    *size = CHUNK_SIZE - inflater->avail_out;
    return STATUS_OK;
}

static enum status open_scratch_for(uint64_t size, struct error *err, int *fd)
{
    TRY(file_open_scratch(err, fd));
    struct statvfs disk;
    if (fstatvfs(*fd, &disk) == 0 && disk.f_blocks > 0 && size / disk.f_frsize > disk.f_bavail)
        return FAIL(err, STATUS_OVER_LIMIT,
                    "unpacking it needs %.0f MB, which $TMPDIR or /var/tmp does not have free",
                    (double)size / 1e6);
    return STATUS_OK;
}

// STATUS_UNSUPPORTED says that the member is no trace of the format that is wanted.
static enum status copy_member(struct member_reader *reader, const zip_stat_t *facts,
                               const struct trace_observer *observer, struct error *err, int *fd)
{
    size_t size;
    TRY(read_chunk(reader, err, &size));
    if (trace_format_of((struct bytes){reader->chunk, size}) != reader->wanted)
        return STATUS_UNSUPPORTED;
    TRY(open_scratch_for(facts->size, err, fd));

    uint64_t done = 0;
    while (size > 0 && (done += size) <= facts->size) {
        reader->crc = crc32_gzip_refl(reader->crc, reader->chunk, size);
        TRY(file_write(*fd, (struct bytes){reader->chunk, size}, err));
        observer->on_progress(observer->context, "Unpacking", done, facts->size);
        TRY(read_chunk(reader, err, &size));
    }
    if (done != facts->size || reader->crc != facts->crc)
        return FAIL(err, STATUS_MALFORMED, "it is damaged: its size or checksum is wrong");
    return STATUS_OK;
}

static enum status unpack_member(zip_t *archive, const zip_stat_t *facts, enum trace_format wanted,
                                 const struct trace_observer *observer, struct error *err, int *fd)
{
    bool is_deflated =
        facts->comp_method == ZIP_CM_DEFLATE && facts->encryption_method == ZIP_EM_NONE;
    SCOPED(close_member)
    zip_file_t *file = zip_fopen_index(archive, facts->index, is_deflated ? ZIP_FL_COMPRESSED : 0);
    if (!file)
        return FAIL(err, STATUS_MALFORMED, "%s; unzip it and give symd the trace",
                    zip_strerror(archive));
    AUTO_FREE struct member_reader *reader = NEW(struct member_reader);
    reader->file = file;
    reader->wanted = wanted;
    reader->is_deflated = is_deflated;
    isal_inflate_init(&reader->inflater);
    return copy_member(reader, facts, observer, err, fd);
}

static enum status add_trace(struct trace_input *input, const char *path, zip_t *archive,
                             const zip_stat_t *facts, enum trace_format wanted,
                             const struct trace_observer *observer, struct error *err)
{
    AUTO_FREE char *name = memory_printf("%s in %s", facts->name, path);
    AUTO_CLOSE int fd = -1;
    enum status status = unpack_member(archive, facts, wanted, observer, err, &fd);
    if (status == STATUS_OK)
        return trace_input_add_file(input, name, &fd, facts->size, err);
    if (status == STATUS_UNSUPPORTED) {
        if (wanted == FORMAT_ETL)
            VECTOR_PUSH(&input->skipped, arena_printf(&input->arena, "%s is not a trace", name));
        return STATUS_OK;
    }
    error_prefix(err, "%s", name);
    return status;
}

// Windows traces go by their names, so that a big archive is not searched.
static enum status add_members(struct trace_input *input, const char *path, zip_t *archive,
                               enum trace_format wanted, const struct trace_observer *observer,
                               struct error *err)
{
    for (zip_int64_t i = 0, count = zip_get_num_entries(archive, 0); i < count; i++) {
        zip_stat_t facts;
        if (zip_stat_index(archive, (zip_uint64_t)i, 0, &facts) != 0)
            return FAIL(err, STATUS_MALFORMED, "%s: %s", path, zip_strerror(archive));
        struct bytes name = text_base_name(bytes_of(facts.name));
        if (bytes_start_with(name, bytes_of("._"))) // macOS adds one beside each real file.
            continue;
        if (wanted != FORMAT_ETL || text_ends_with_any_case(name, ".etl"))
            TRY(add_trace(input, path, archive, &facts, wanted, observer, err));
        else
            companions_add_member(input, path, facts.name);
    }
    return STATUS_OK;
}

enum status trace_archive_read(struct trace_input *input, const char *path, int *fd,
                               const struct trace_observer *observer, struct error *err)
{
    int code;
    SCOPED(close_archive) zip_t *archive = zip_fdopen(*fd, 0, &code);
    if (!archive)
        return FAIL(err, STATUS_MALFORMED, "%s is a damaged zip, or was cut short; copy it again",
                    path);
    *fd = -1;

    // The richest format wins, so that a note beside a trace is never taken for folded stacks.
    size_t before = input->files.count;
    for (enum trace_format format = FORMAT_ETL;
         format <= FORMAT_FOLDED && input->files.count == before; format++)
        TRY(add_members(input, path, archive, format, observer, err));
    return STATUS_OK;
}
