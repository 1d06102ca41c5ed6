#include "trace/switches.h"

// 64 KiB pages, 16 MiB in all.
#define ROW_PAGE_SHIFT 11
#define ROW_PAGES 256

void switches_init(struct switches *switches)
{
    *switches = (struct switches){0};
    spill_init(&switches->rows, sizeof(struct context_switch), ROW_PAGE_SHIFT, ROW_PAGES);
}

void switches_deinit(struct switches *switches)
{
    spill_deinit(&switches->rows);
    VECTOR_FREE(&switches->newest_of_cpu);
}

enum status switches_check(const struct switches *switches, struct error *err)
{
    return spill_check(&switches->rows, err);
}

bool switches_add(struct switches *switches, struct context_switch row, uint16_t file)
{
    VECTOR_PAD_TO(&switches->newest_of_cpu, (size_t)row.cpu + 1);
    struct newest_switch *newest = &switches->newest_of_cpu.items[row.cpu];
    // People pass a merged trace with its sources. The first file to reach a tick gives all of it.
    if (newest->exists && newest->file != file && newest->time == row.time) {
        switches->duplicates++;
        return false;
    }
    if (!newest->exists)
        row.flags |= SWITCH_IS_FIRST;
    else if (newest->thread != row.old_thread)
        row.flags |= SWITCH_AFTER_HOLE;
    *newest = (struct newest_switch){row.time, row.new_thread, file, true};
    *(struct context_switch *)spill_append(&switches->rows) = row;
    return true;
}
