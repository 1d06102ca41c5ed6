#include "pdb/unwind.h"

/** A copy of part of the image. */
struct blob {
    struct bytes data;
    uint32_t address;
    struct buffer copy;
};

static void blob_deinit(struct blob *blob)
{
    buffer_deinit(&blob->copy);
}

static enum status read_blob(const struct msf *msf, uint16_t number, struct error *err,
                             struct blob *blob)
{
    struct bytes stream;
    TRY(msf_read_all(msf, number, &blob->copy, err, &stream));
    if (stream.size == 0)
        return STATUS_OK;
    struct cursor header = cursor_over(stream), body = header;
    cursor_skip(&header, 4); // The version.
    cursor_skip(&body, cursor_u32(&header));
    blob->data = cursor_bytes(&body, cursor_u32(&header));
    blob->address = cursor_u32(&header);
    if (header.overrun || body.overrun)
        return PDB_DAMAGED(err, "its copy of the unwind tables is cut short");
    return STATUS_OK;
}

/** `blobs` are the table, then the unwind data. */
static struct cursor read_copy(const void *blobs, uint32_t address)
{
    const struct blob *blob = blobs;
    if (address - blob->address >= blob->data.size)
        blob++;
    struct cursor c = cursor_over(blob->data);
    cursor_skip(&c, address - blob->address);
    return c;
}

enum status unwind_open(const struct msf *msf, const struct dbi *dbi, struct error *err,
                        struct unwind *unwind)
{
    if (dbi->machine != DBI_MACHINE_X64)
        return STATUS_OK;
    SCOPED(blob_deinit) struct blob pdata = {0};
    SCOPED(blob_deinit) struct blob xdata = {0};
    TRY(read_blob(msf, dbi_extra_stream(dbi, DBI_PDATA), err, &pdata));
    TRY(read_blob(msf, dbi_extra_stream(dbi, DBI_XDATA), err, &xdata));
    unwind_read_x64(pdata.data, read_copy, (struct blob[]){pdata, xdata}, unwind);
    return STATUS_OK;
}
