#include "pdb/msfz.h"

#include "base/cursor.h"
#include "base/map.h"
#include "base/search.h"

#include <isa-l/igzip_lib.h>
#include <pthread.h>
#include <stdatomic.h>
#include <zstd.h>

#define SIGNATURE "Microsoft MSFZ Container\r\n\032ALD\0"
#define CHUNK_ENTRY_SIZE 20
#define LARGEST_CHUNK GIB
#define ABSENT_SIZE UINT32_MAX
#define IN_CHUNKS ((uint64_t)1 << 63)

enum compression {
    COMPRESSION_NONE,
    COMPRESSION_ZSTD,
    COMPRESSION_DEFLATE
};

struct chunk {
    struct bytes packed;
    uint32_t compression, size;
    uint64_t start; // Among all chunks' expanded bytes, end to end.
    pthread_mutex_t lock;
    uint8_t *_Atomic data;
};

struct fragment {
    uint64_t key; // Its stream, and where it starts in that.
    uint64_t start;
    uint32_t size;
    bool is_in_chunks;
};

struct msfz {
    struct chunk *chunks;
    size_t chunk_count;
    uint64_t expanded_size;
    VECTOR(struct fragment) fragments;
};

bool msfz_is_signed(struct bytes file)
{
    return bytes_start_with(file, (struct bytes){(const uint8_t *)SIGNATURE, sizeof(SIGNATURE)});
}

static enum status take(struct bytes file, uint64_t offset, uint64_t size, struct error *err,
                        struct bytes *part)
{
    struct cursor c = cursor_over(file);
    cursor_skip(&c, offset);
    *part = cursor_bytes(&c, size);
    return c.overrun ? FAIL(err, STATUS_MALFORMED, "the compressed PDB is cut short") : STATUS_OK;
}

static bool inflate_exactly(struct bytes packed, uint8_t *to, uint32_t size)
{
    AUTO_FREE struct inflate_state *state = NEW(struct inflate_state);
    isal_inflate_init(state);
    state->next_in = (uint8_t *)packed.data;
    state->avail_in = (uint32_t)packed.size;
    state->next_out = to;
    state->avail_out = size;
    return isal_inflate_stateless(state) == ISAL_DECOMP_OK && state->avail_out == 0;
}

/** The result is for the caller to free, even if this fails. */
static enum status expand(const struct chunk *chunk, struct error *err, uint8_t **data)
{
    if (chunk->compression > COMPRESSION_DEFLATE)
        return FAIL(err, STATUS_UNSUPPORTED, "the PDB is compressed by the unknown method %u",
                    chunk->compression);
    if (chunk->size > LARGEST_CHUNK)
        return FAIL(err, STATUS_OVER_LIMIT, "the PDB has a compressed chunk of more than 1 GiB");
    *data = memory_resize(NULL, chunk->size, 1);
    struct bytes packed = chunk->packed;
    bool is_whole;
    if (chunk->compression == COMPRESSION_ZSTD)
        is_whole = ZSTD_decompress(*data, chunk->size, packed.data, packed.size) == chunk->size;
    else if (chunk->compression == COMPRESSION_DEFLATE)
        is_whole = inflate_exactly(packed, *data, chunk->size);
    else if ((is_whole = packed.size == chunk->size))
        memcpy(*data, packed.data, packed.size);
    return is_whole ? STATUS_OK : PDB_DAMAGED(err, "a compressed chunk cannot be expanded");
}

static enum status expand_once(struct chunk *chunk, struct error *err)
{
    if (chunk->data)
        return STATUS_OK;
    enum status status = STATUS_OK;
    pthread_mutex_lock(&chunk->lock);
    if (!chunk->data) {
        uint8_t *data = NULL;
        if ((status = expand(chunk, err, &data)) == STATUS_OK)
            chunk->data = data;
        else
            free(data);
    }
    pthread_mutex_unlock(&chunk->lock);
    return status;
}

static enum status read_chunks(struct msf *msf, struct bytes table, struct error *err)
{
    struct msfz *msfz = msf->compressed;
    msfz->chunks = NEW_ARRAY(struct chunk, table.size / CHUNK_ENTRY_SIZE);
    for (struct cursor c = cursor_over(table); cursor_left(&c) > 0;) {
        struct chunk *chunk = &msfz->chunks[msfz->chunk_count++];
        pthread_mutex_init(&chunk->lock, NULL);
        uint64_t offset = cursor_u64(&c);
        chunk->compression = cursor_u32(&c);
        TRY(take(msf->file, offset, cursor_u32(&c), err, &chunk->packed));
        chunk->size = cursor_u32(&c);
        chunk->start = msfz->expanded_size;
        msfz->expanded_size += chunk->size;
    }
    return STATUS_OK;
}

static bool add_fragment(struct msf *msf, uint32_t number, uint32_t size, uint64_t location)
{
    struct msfz *msfz = msf->compressed;
    struct msf_stream *stream = &msf->streams[number];
    struct fragment fragment = {map_pair(number, stream->size), location, size,
                                (location & IN_CHUNKS) != 0};
    if (fragment.is_in_chunks) {
        size_t chunk = (location & ~IN_CHUNKS) >> 32;
        if (chunk >= msfz->chunk_count)
            return false;
        fragment.start = msfz->chunks[chunk].start + (uint32_t)location;
    }
    VECTOR_PUSH(&msfz->fragments, fragment);
    return !__builtin_add_overflow(stream->size, size, &stream->size) &&
           fragment.start + size <= (fragment.is_in_chunks ? msfz->expanded_size : msf->file.size);
}

static enum status read_directory(struct msf *msf, struct bytes directory, uint32_t count,
                                  struct error *err)
{
    if (count > directory.size / 4)
        return PDB_DAMAGED(err, "its directory is cut short");
    msf->streams = NEW_ARRAY(struct msf_stream, count);
    msf->stream_count = count;
    struct cursor c = cursor_over(directory);
    for (uint32_t i = 0; i < count; i++) {
        for (uint32_t size; (size = cursor_u32(&c)) != 0 && size != ABSENT_SIZE;) {
            if (!add_fragment(msf, i, size, cursor_u64(&c)))
                return PDB_DAMAGED(err, "stream %u lies outside the file", i);
        }
    }
    return c.overrun ? PDB_DAMAGED(err, "its directory is cut short") : STATUS_OK;
}

enum status msfz_open(struct msf *msf, struct error *err)
{
    msf->compressed = NEW(struct msfz);
    struct cursor c = cursor_over(msf->file);
    cursor_skip(&c, sizeof(SIGNATURE));
    uint64_t version = cursor_u64(&c);
    uint64_t directory_offset = cursor_u64(&c);
    uint64_t table_offset = cursor_u64(&c);
    uint32_t stream_count = cursor_u32(&c);
    struct chunk directory = {.compression = cursor_u32(&c)};
    TRY(take(msf->file, directory_offset, cursor_u32(&c), err, &directory.packed));
    directory.size = cursor_u32(&c);
    uint64_t chunk_count = cursor_u32(&c);
    if (c.overrun)
        return FAIL(err, STATUS_MALFORMED, "the compressed PDB is cut short");
    if (version != 0)
        return FAIL(err, STATUS_UNSUPPORTED, "this is a newer version of the MSFZ container");

    struct bytes table;
    TRY(take(msf->file, table_offset, chunk_count * CHUNK_ENTRY_SIZE, err, &table));
    TRY(read_chunks(msf, table, err));
    AUTO_FREE uint8_t *expanded = NULL;
    TRY(expand(&directory, err, &expanded));
    return read_directory(msf, (struct bytes){expanded, directory.size}, stream_count, err);
}

void msfz_close(struct msfz **msfz)
{
    struct msfz *self = *msfz;
    if (!self)
        return;
    for (size_t i = 0; i < self->chunk_count; i++) {
        pthread_mutex_destroy(&self->chunks[i].lock);
        free(self->chunks[i].data);
    }
    free(self->chunks);
    VECTOR_FREE(&self->fragments);
    free(self);
    *msfz = NULL;
}

/** The bytes from `offset` that lie together. There is at least one. */
static enum status run_at(const struct msf *msf, uint32_t stream, uint32_t offset,
                          struct error *err, struct bytes *run)
{
    const struct msfz *msfz = msf->compressed;
    const struct fragment *all = msfz->fragments.items;
    uint64_t key = map_pair(stream, offset);
    const struct fragment *fragment =
        &all[SEARCH_FIRST(i, msfz->fragments.count, all[i].key > key) - 1];
    uint64_t start = fragment->start + (key - fragment->key);
    size_t size = fragment->size - (key - fragment->key);
    if (!fragment->is_in_chunks) {
        *run = (struct bytes){msf->file.data + start, size};
        return STATUS_OK;
    }
    struct chunk *chunk =
        &msfz->chunks[SEARCH_FIRST(i, msfz->chunk_count, msfz->chunks[i].start > start) - 1];
    TRY(expand_once(chunk, err));
    size_t skip = start - chunk->start;
    *run = (struct bytes){chunk->data + skip, MIN(size, chunk->size - skip)};
    return STATUS_OK;
}

enum status msfz_read(const struct msf *msf, uint32_t stream, uint64_t offset, size_t size,
                      struct buffer *scratch, struct error *err, struct bytes *part)
{
    for (scratch->size = 0; scratch->size < size;) {
        TRY(run_at(msf, stream, (uint32_t)(offset + scratch->size), err, part));
        part->size = MIN(part->size, size - scratch->size);
        if (part->size == size)
            return STATUS_OK;
        buffer_add(scratch, part->data, part->size);
    }
    *part = buffer_bytes(scratch);
    return STATUS_OK;
}
