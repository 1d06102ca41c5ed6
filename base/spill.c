#include "base/spill.h"

#include "base/file.h"
#include "base/memory.h"

void spill_init(struct spill *spill, size_t record_size, unsigned page_shift, size_t resident_count)
{
    *spill = (struct spill){
        .record_size = record_size,
        .page_shift = page_shift,
        .resident_count = resident_count,
        .pages = NEW_ARRAY(struct spill_page, resident_count),
        .fd = -1,
    };
}

void spill_deinit(struct spill *spill)
{
    for (size_t i = 0; i < spill->resident_count; i++)
        free(spill->pages[i].records);
    free(spill->pages);
    file_close(&spill->fd);
}

enum status spill_check(const struct spill *spill, struct error *err)
{
    if (spill->status == STATUS_OK)
        return STATUS_OK;
    return FAIL(err, spill->status, "the scratch file in $TMPDIR or /var/tmp failed: %s",
                spill->error.message);
}

static enum status swap(struct spill *spill, const struct spill_page *place, uint64_t number,
                        size_t size)
{
    if (place->dirty) {
        if (spill->fd < 0)
            TRY(file_open_scratch(&spill->error, &spill->fd));
        TRY(file_write_at(spill->fd, (struct bytes){place->records, size}, place->number * size,
                          &spill->error));
    }
    bool is_new = number << spill->page_shift >= spill->count;
    return is_new ? STATUS_OK
                  : file_read_at(spill->fd, place->records, size, number * size, &spill->error);
}

void spill_swap_in(struct spill *spill, struct spill_page *place, uint64_t number)
{
    size_t size = spill->record_size << spill->page_shift;
    if (!place->records)
        place->records = memory_zeroed(1, size);
    if (spill->status == STATUS_OK)
        spill->status = swap(spill, place, number, size);
    if (spill->status != STATUS_OK)
        memset(place->records, 0, size);
    place->number = number;
    place->dirty = false;
}
