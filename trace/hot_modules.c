#include "trace/hot_modules.h"

#define SAMPLES_PER_LOOK 2048

void hot_modules_init(struct hot_modules *hot)
{
    *hot = (struct hot_modules){0};
    stack_profile_init(&hot->profile);
}

void hot_modules_deinit(struct hot_modules *hot)
{
    stack_profile_deinit(&hot->profile);
    VECTOR_FREE(&hot->frames);
}

static void count_sample(struct trace *trace, const struct sample *sample,
                         uint32_t *frames_of_image)
{
    uint32_t process = trace->tasks.threads.items[sample->thread].process;
    const struct stack_node *fragments = trace->samples.fragments.nodes.items;
    struct sample_stack stack = samples_stack(&trace->samples, sample);
    frames_of_image[images_find(&trace->images, process, sample->address)]++;
    for (uint32_t at = stack.kernel; at != 0; at = fragments[at].parent)
        frames_of_image[images_find(&trace->images, KERNEL_SPACE, fragments[at].frame)]++;
    for (uint32_t at = stack.user; at != 0; at = fragments[at].parent)
        frames_of_image[images_find(&trace->images, process, fragments[at].frame)]++;
}

// An image that came after a sample may only have taken the place of the one that was sampled.
static bool is_worth_fetching(const struct image *image, int64_t oldest_sample)
{
    return image->debug_key != 0 && image->loaded <= oldest_sample;
}

bool hot_modules_update(struct hot_modules *hot, struct trace *trace,
                        const struct trace_filter *filter)
{
    uint64_t end = trace->samples.rows.count;
    uint64_t start = MAX(hot->samples_seen, end - MIN(end, SAMPLES_PER_LOOK));
    hot->samples_seen = end;
    if (start == end)
        return false;

    AUTO_FREE uint32_t *frames_of_image = NEW_ARRAY(uint32_t, trace->images.all.count);
    int64_t oldest = samples_get(&trace->samples, start).time;
    for (uint64_t number = start; number < end; number++) {
        struct sample sample = samples_get(&trace->samples, number);
        if (!(sample.flags & SAMPLE_IS_CLAIM) && trace_filter_takes_time(filter, sample.time) &&
            trace_filter_takes_thread(filter, trace, sample.thread))
            count_sample(trace, &sample, frames_of_image);
    }

    size_t known = hot->profile.modules.count;
    for (uint32_t image = 1; image < trace->images.all.count; image++) {
        if (frames_of_image[image] > 0 &&
            is_worth_fetching(&trace->images.all.items[image], oldest)) {
            uint32_t module = trace_image_module(trace, image, &hot->profile);
            VECTOR_PAD_TO(&hot->frames, (size_t)module + 1);
            hot->frames.items[module] += frames_of_image[image];
        }
    }
    return hot->profile.modules.count > known;
}
