#include "trace/analysis.h"

#include "stacks/markers.h"

// 64 KiB pages, 16 MiB in all.
#define STACK_PAGE_SHIFT 14
#define STACK_PAGES 256

void analysis_init(struct analysis *analysis, struct trace *trace,
                   const struct trace_filter *filter, const struct trace_observer *observer)
{
    *analysis = (struct analysis){
        .trace = trace,
        .filter = filter,
        .observer = observer,
        .range = span_overlap((struct span){0, trace->facts.duration},
                              (struct span){filter->from, filter->to}),
        .takes_thread = NEW_ARRAY(bool, trace->tasks.threads.count),
    };
    for (uint32_t thread = 1; thread < trace->tasks.threads.count; thread++)
        analysis->takes_thread[thread] = trace_filter_takes_thread(filter, trace, thread);
    stack_profile_init(&analysis->stacks);
    spill_init(&analysis->row_stacks, sizeof(uint32_t), STACK_PAGE_SHIFT, STACK_PAGES);
    images_start_replay(&trace->images);
}

void analysis_deinit(struct analysis *analysis)
{
    if (!analysis->trace)
        return;
    free(analysis->takes_thread);
    stack_profile_deinit(&analysis->stacks);
    VECTOR_FREE(&analysis->periods);
    spill_deinit(&analysis->row_stacks);
}

struct span analysis_range_of(const struct analysis *analysis, enum trace_data data)
{
    return span_overlap(analysis->range, analysis->trace->facts.coverage[data].span);
}

uint32_t analysis_process_stack(struct analysis *analysis, uint32_t number)
{
    const struct process *process = &analysis->trace->tasks.processes.items[number];
    struct stack_profile *profile = &analysis->stacks;
    struct stack_frame frame = {
        .kind = FRAME_PROCESS,
        .number = process->pid,
        .text = stack_profile_text(profile, trace_process_name(analysis->trace, process)),
    };
    return stack_trie_child(&profile->trie, 0, stack_profile_frame(profile, frame));
}

uint32_t analysis_mark(struct analysis *analysis, uint32_t stack, const char *marker)
{
    struct stack_profile *profile = &analysis->stacks;
    return stack_trie_child(&profile->trie, stack, stack_label_frame(profile, bytes_of(marker)));
}

uint32_t analysis_code_at(struct analysis *analysis, uint32_t space, uint64_t address, int64_t time)
{
    const struct images *images = &analysis->trace->images;
    struct stack_profile *profile = &analysis->stacks;
    uint32_t image = images_find_at(images, space, address, time);
    struct stack_frame frame = {
        .kind = FRAME_ADDRESS,
        .module = image ? trace_image_module(analysis->trace, image, profile) : 0,
        .number = address - images->all.items[image].base + images->all.items[image].origin,
        .is_kernel = space == KERNEL_SPACE,
    };
    return stack_profile_keep(
        profile, stack_trie_child(&profile->trie, 0, stack_profile_frame(profile, frame)));
}
