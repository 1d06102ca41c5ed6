// A table of fixed-size records that takes bounded memory however long it grows: pages that do
// not fit go to a scratch file. It is fastest when used near its end, or in order.
//
// A disk failure sticks: records then read as zeros, and spill_check() reports it.
#pragma once

#include "base/error.h"

struct spill_page {
    uint8_t *records;
    uint64_t number;
    bool dirty;
};

struct spill {
    size_t record_size;
    unsigned page_shift;      // A page holds 1 << page_shift records.
    size_t resident_count;    // A power of two.
    struct spill_page *pages; // Page n, if it is in memory, is at n % resident_count.
    uint64_t count;
    int fd;
    enum status status;
    struct error error;
};

void spill_init(struct spill *spill, size_t record_size, unsigned page_shift,
                size_t resident_count);
void spill_deinit(struct spill *spill);

MUST_USE enum status spill_check(const struct spill *spill, struct error *err);

/** Brings a page into its place, writing out the one that was there. For the calls below. */
void spill_swap_in(struct spill *spill, struct spill_page *place, uint64_t number);

static inline void *spill_locate(struct spill *spill, uint64_t index, bool to_change)
{
    uint64_t number = index >> spill->page_shift;
    struct spill_page *place = &spill->pages[number & (spill->resident_count - 1)];
    if (UNLIKELY(place->number != number || !place->records))
        spill_swap_in(spill, place, number);
    place->dirty |= to_change;
    return place->records + (index - (number << spill->page_shift)) * spill->record_size;
}

/** These three return a record that is valid until the next call on the table. */
static inline const void *spill_read(struct spill *spill, uint64_t index)
{
    return spill_locate(spill, index, false);
}

static inline void *spill_change(struct spill *spill, uint64_t index)
{
    return spill_locate(spill, index, true);
}

/** The caller fills the whole record. */
static inline void *spill_append(struct spill *spill)
{
    void *record = spill_change(spill, spill->count);
    spill->count++;
    return record;
}
