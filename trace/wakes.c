#include "trace/wakes.h"

// 48 KiB pages, 12 MiB in all.
#define ROW_PAGE_SHIFT 11
#define ROW_PAGES 256

void wakes_init(struct wakes *wakes)
{
    *wakes = (struct wakes){0};
    spill_init(&wakes->rows, sizeof(struct wake), ROW_PAGE_SHIFT, ROW_PAGES);
}

void wakes_deinit(struct wakes *wakes)
{
    spill_deinit(&wakes->rows);
    VECTOR_FREE(&wakes->newest_of_cpu);
}

bool wakes_add(struct wakes *wakes, struct wake row, uint16_t file)
{
    VECTOR_PAD_TO(&wakes->newest_of_cpu, (size_t)row.cpu + 1);
    struct newest_wake *newest = &wakes->newest_of_cpu.items[row.cpu];
    if (newest->exists && newest->file != file && newest->time == row.time)
        return false;
    *newest = (struct newest_wake){row.time, file, true};
    *(struct wake *)spill_append(&wakes->rows) = row;
    return true;
}
