// The container of a PDB: numbered streams, scattered over the file. Any thread may read.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/** Fails with a sentence such as "the PDB is damaged: a line table is cut short". */
#define PDB_DAMAGED(err, ...) FAIL((err), STATUS_MALFORMED, "the PDB is damaged: " __VA_ARGS__)

/** A stream number that stands for no stream. */
#define MSF_NO_STREAM 0xffff

struct msf_stream {
    uint32_t size;
    const uint8_t *pages; // Their numbers, all checked.
};

struct msf {
    struct bytes file;
    unsigned page_shift;
    uint32_t stream_count;
    struct msf_stream *streams;
    struct buffer directory;
    struct msfz *compressed; // NULL unless the container is MSFZ, which has no pages.
};

/** `msf` must be zeroed, and needs msf_close() even if this fails. */
MUST_USE enum status msf_open(struct bytes file, struct error *err, struct msf *msf);
void msf_close(struct msf *msf);

/** Zero for a stream that is absent. */
static inline uint32_t msf_size(const struct msf *msf, uint32_t stream)
{
    return stream < msf->stream_count && stream != MSF_NO_STREAM ? msf->streams[stream].size : 0;
}

/** Gives part of a stream: in the file if it lies there in one run, and otherwise in `scratch`. */
MUST_USE enum status msf_read(const struct msf *msf, uint32_t stream, uint64_t offset,
                              uint64_t size, struct buffer *scratch, struct error *err,
                              struct bytes *part);

/** An absent stream is empty, but a number that the directory lacks is damage. */
MUST_USE enum status msf_read_all(const struct msf *msf, uint32_t stream, struct buffer *scratch,
                                  struct error *err, struct bytes *all);

/** Reads the CodeView record at `offset`: what follows its length, starting with its kind. */
MUST_USE enum status msf_read_record(const struct msf *msf, uint32_t stream, uint64_t offset,
                                     struct buffer *scratch, struct error *err,
                                     struct bytes *record);
