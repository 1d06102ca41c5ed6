#include "pdb/msf.h"

#include "base/cursor.h"
#include "pdb/msfz.h"

#include <inttypes.h>

#define SIGNATURE "Microsoft C/C++ MSF 7.00\r\n\032DS\0\0"
#define SMALLEST_PAGE 512
#define LARGEST_PAGE 65536
#define ABSENT_SIZE UINT32_MAX

static enum status refuse_other_kind(struct bytes file, struct error *err)
{
    if (bytes_start_with(file, bytes_of("BSJB")))
        return FAIL(err, STATUS_UNSUPPORTED,
                    "this is a portable .NET PDB, which describes no native code");
    if (bytes_start_with(file, bytes_of("Microsoft C/C++ program database ")))
        return FAIL(err, STATUS_UNSUPPORTED,
                    "this PDB has the format of Visual C++ 6 or older, which symd does not read");
    return FAIL(err, STATUS_MALFORMED, "this is not a PDB");
}

static size_t pages_for(const struct msf *msf, uint64_t size)
{
    return (size + ((size_t)1 << msf->page_shift) - 1) >> msf->page_shift;
}

static const uint8_t *page_at(const struct msf *msf, const uint8_t *pages, size_t nth)
{
    return msf->file.data + ((uint64_t)load_u32(pages + 4 * nth) << msf->page_shift);
}

/** The range must lie in the stream. */
static struct bytes gather(const struct msf *msf, const uint8_t *pages, uint64_t offset,
                           size_t size, struct buffer *scratch)
{
    if (size == 0)
        return (struct bytes){msf->file.data, 0};
    size_t page_size = (size_t)1 << msf->page_shift;
    size_t nth = offset >> msf->page_shift;
    size_t skip = offset & (page_size - 1);
    const uint8_t *start = page_at(msf, pages, nth) + skip;
    size_t run = page_size - skip;
    while (run < size && page_at(msf, pages, nth + 1) == start + run) {
        nth++;
        run += page_size;
    }
    if (run >= size)
        return (struct bytes){start, size};

    scratch->size = 0;
    buffer_reserve(scratch, size);
    buffer_add(scratch, start, run);
    while (scratch->size < size)
        buffer_add(scratch, page_at(msf, pages, ++nth), MIN(page_size, size - scratch->size));
    return buffer_bytes(scratch);
}

/** Takes the list of the pages that hold `size` bytes. Returns NULL if it is not sound. */
static const uint8_t *take_pages(const struct msf *msf, struct cursor *c, uint32_t size)
{
    struct bytes list = cursor_bytes(c, 4 * pages_for(msf, size));
    uint32_t highest = 0;
    for (size_t at = 0; at < list.size; at += 4)
        highest = MAX(highest, load_u32(list.data + at));
    bool is_sound =
        !c->overrun && size <= msf->file.size && highest < msf->file.size >> msf->page_shift;
    return is_sound ? list.data : NULL;
}

static enum status read_directory(struct msf *msf, struct cursor *header, uint32_t size,
                                  struct error *err)
{
    // The header lists the pages of a list of the directory's pages.
    uint32_t list_size = (uint32_t)(4 * pages_for(msf, size));
    const uint8_t *pages = take_pages(msf, header, list_size);
    SCOPED(buffer_deinit) struct buffer list_copy = {0};
    if (pages) {
        struct cursor list = cursor_over(gather(msf, pages, 0, list_size, &list_copy));
        pages = take_pages(msf, &list, size);
    }
    if (!pages)
        return PDB_DAMAGED(err, "its directory lies outside the file");

    struct cursor c = cursor_over(gather(msf, pages, 0, size, &msf->directory));
    uint32_t count = cursor_u32(&c);
    struct cursor sizes = cursor_over(cursor_bytes(&c, 4 * (uint64_t)count));
    if (c.overrun)
        return PDB_DAMAGED(err, "its directory is cut short");
    msf->streams = NEW_ARRAY(struct msf_stream, count);
    msf->stream_count = count;
    for (uint32_t i = 0; i < count; i++) {
        struct msf_stream *stream = &msf->streams[i];
        stream->size = cursor_u32(&sizes);
        if (stream->size == ABSENT_SIZE)
            stream->size = 0;
        if (!(stream->pages = take_pages(msf, &c, stream->size)))
            return PDB_DAMAGED(err, "stream %u lies outside the file", i);
    }
    return STATUS_OK;
}

enum status msf_open(struct bytes file, struct error *err, struct msf *msf)
{
    msf->file = file;
    if (msfz_is_signed(file))
        return msfz_open(msf, err);
    struct cursor c = cursor_over(file);
    struct bytes signature = {(const uint8_t *)SIGNATURE, sizeof(SIGNATURE)};
    if (!bytes_equal(cursor_bytes(&c, signature.size), signature))
        return refuse_other_kind(file, err);
    uint32_t page_size = cursor_u32(&c);
    cursor_skip(&c, 4); // Which map of free pages is current.
    uint64_t whole_size = (uint64_t)cursor_u32(&c) * page_size;
    uint32_t directory_size = cursor_u32(&c);
    cursor_skip(&c, 4);
    if (c.overrun)
        return FAIL(err, STATUS_MALFORMED, "the PDB is cut short inside its header");
    if (page_size < SMALLEST_PAGE || page_size > LARGEST_PAGE || !powerof2(page_size))
        return PDB_DAMAGED(err, "its page size is %u", page_size);
    if (whole_size > file.size)
        return FAIL(err, STATUS_MALFORMED, "the PDB is cut short: it has %zu of %" PRIu64 " bytes",
                    file.size, whole_size);
    msf->page_shift = (unsigned)__builtin_ctz(page_size);
    return read_directory(msf, &c, directory_size, err);
}

void msf_close(struct msf *msf)
{
    msfz_close(&msf->compressed);
    free(msf->streams);
    buffer_deinit(&msf->directory);
    *msf = (struct msf){0};
}

enum status msf_read(const struct msf *msf, uint32_t stream, uint64_t offset, uint64_t size,
                     struct buffer *scratch, struct error *err, struct bytes *part)
{
    if (offset + size > msf_size(msf, stream))
        return PDB_DAMAGED(err, "stream %u ends before offset %" PRIu64, stream, offset + size);
    if (msf->compressed && size > 0)
        return msfz_read(msf, stream, offset, size, scratch, err, part);
    *part = gather(msf, size > 0 ? msf->streams[stream].pages : NULL, offset, size, scratch);
    return STATUS_OK;
}

enum status msf_read_all(const struct msf *msf, uint32_t stream, struct buffer *scratch,
                         struct error *err, struct bytes *all)
{
    if (stream >= msf->stream_count && stream != MSF_NO_STREAM)
        return PDB_DAMAGED(err, "stream %u is missing", stream);
    return msf_read(msf, stream, 0, msf_size(msf, stream), scratch, err, all);
}

enum status msf_read_record(const struct msf *msf, uint32_t stream, uint64_t offset,
                            struct buffer *scratch, struct error *err, struct bytes *record)
{
    TRY(msf_read(msf, stream, offset, 2, scratch, err, record));
    uint16_t size = load_u16(record->data);
    if (size < 2)
        return PDB_DAMAGED(err, "stream %u has an empty record at offset %" PRIu64, stream, offset);
    return msf_read(msf, stream, offset + 2, size, scratch, err, record);
}
