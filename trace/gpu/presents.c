#include "trace/gpu/presents.h"

// 48 KiB pages, 6 MiB in all.
#define STEP_PAGE_SHIFT 11
#define STEP_PAGES 128

void presents_init(struct presents *presents)
{
    *presents = (struct presents){0};
    spill_init(&presents->steps, sizeof(struct present_step), STEP_PAGE_SHIFT, STEP_PAGES);
    VECTOR_PAD_TO(&presents->displays, 1);
}

void presents_deinit(struct presents *presents)
{
    spill_deinit(&presents->steps);
    VECTOR_FREE(&presents->displays);
    map_deinit(&presents->display_of_place);
    VECTOR_FREE(&presents->newest_of_cpu);
}

void presents_add(struct presents *presents, struct present_step step, uint16_t cpu, uint16_t file)
{
    VECTOR_PAD_TO(&presents->newest_of_cpu, (size_t)cpu + 1);
    struct newest_step *newest = &presents->newest_of_cpu.items[cpu];
    if (newest->exists && newest->file != file && newest->time == step.time)
        return;
    *newest = (struct newest_step){step.time, file, true};
    *(struct present_step *)spill_append(&presents->steps) = step;
    presents->counts[step.type]++;
}

uint32_t presents_display(struct presents *presents, uint32_t adapter, uint32_t source)
{
    uint64_t place = map_pair(adapter, source);
    uint32_t number = map_get(&presents->display_of_place, place);
    if (number != 0 || presents->displays.count > MOST_DISPLAYS)
        return number;
    VECTOR_PUSH(&presents->displays, (struct display){adapter, source});
    return map_get_or_put(&presents->display_of_place, place,
                          (uint32_t)presents->displays.count - 1);
}
