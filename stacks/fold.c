#include "stacks/fold.h"

static bool needs_lookup(const struct stack_frame *frame)
{
    return frame->kind == FRAME_ADDRESS && frame->module != 0;
}

void stack_lookups_init(struct stack_lookups *lookups, const struct stack_profile *profile)
{
    size_t *starts = NEW_ARRAY(size_t, profile->modules.count + 1);
    uint32_t *nth_of_frame = NEW_ARRAY(uint32_t, profile->frames.count);
    VECTOR_FOR (frame, &profile->frames) {
        if (needs_lookup(frame))
            nth_of_frame[frame - profile->frames.items] = (uint32_t)starts[frame->module + 1]++;
    }
    for (size_t module = 0; module < profile->modules.count; module++)
        starts[module + 1] += starts[module];

    uint64_t *addresses = NEW_ARRAY(uint64_t, starts[profile->modules.count]);
    VECTOR_FOR (frame, &profile->frames) {
        if (needs_lookup(frame))
            addresses[starts[frame->module] + nth_of_frame[frame - profile->frames.items]] =
                frame->number - (frame->is_return_address && frame->number > 0);
    }
    *lookups = (struct stack_lookups){addresses, starts, nth_of_frame};
}

void stack_lookups_deinit(struct stack_lookups *lookups)
{
    free(lookups->addresses);
    free(lookups->module_starts);
    free(lookups->nth_of_frame);
}

static uint32_t *merge_modules(const struct stack_profile *recorded, struct stack_profile *named)
{
    uint32_t *merged = NEW_ARRAY(uint32_t, recorded->modules.count);
    for (size_t module = 1; module < recorded->modules.count; module++) {
        struct bytes name = pool_bytes(&recorded->text, recorded->modules.items[module].name);
        merged[module] = stack_profile_module(
            named, (struct stack_module){.name = stack_profile_file_name(named, name)});
    }
    return merged;
}

struct named_frame {
    uint32_t number;
    bool is_interrupt, is_kernel;
};

static struct named_frame *name_frames(const struct stack_profile *recorded,
                                       const struct stack_lookups *lookups,
                                       const struct stack_naming *naming,
                                       struct stack_profile *named)
{
    AUTO_FREE uint32_t *modules = merge_modules(recorded, named);
    struct named_frame *frames = NEW_ARRAY(struct named_frame, recorded->frames.count);
    for (size_t i = 1; i < recorded->frames.count; i++) {
        const struct stack_frame *from = &recorded->frames.items[i];
        struct bytes text = needs_lookup(from) ? naming->function_at(naming->context, from->module,
                                                                     lookups->nth_of_frame[i])
                                               : pool_bytes(&recorded->text, from->text);
        struct stack_frame to = {
            .kind = from->kind,
            .number = from->number,
            .module = modules[from->module],
            .text = pool_intern(&named->text, text),
        };
        bool stays_offset = naming->keep_offsets && to.module != 0 && to.text == 0;
        if (from->kind == FRAME_ADDRESS && !stays_offset) {
            to.kind = FRAME_FUNCTION;
            to.number = 0;
        }
        frames[i] = (struct named_frame){stack_profile_frame(named, to),
                                         from->kind == FRAME_INTERRUPT, from->is_kernel};
    }
    return frames;
}

void stack_fold(const struct stack_profile *recorded, const struct stack_lookups *lookups,
                const struct stack_naming *naming, struct stack_profile *named)
{
    AUTO_FREE struct named_frame *frames = name_frames(recorded, lookups, naming, named);
    struct image {
        uint32_t stack : 31, in_interrupt : 1;
    };
    AUTO_FREE struct image *images = NEW_ARRAY(struct image, recorded->trie.nodes.count);

    for (uint32_t at = 1; at < recorded->trie.nodes.count; at++) {
        const struct stack_node *node = &recorded->trie.nodes.items[at];
        const struct named_frame *frame = &frames[node->frame];
        struct image image = images[node->parent];
        // The code that an interrupt landed on did not call it, and is not billed for it.
        if (!image.in_interrupt || frame->is_kernel)
            image.stack = stack_trie_child(&named->trie, image.stack, frame->number);
        image.in_interrupt |= frame->is_interrupt;
        images[at] = image;

        uint64_t weight = stack_profile_weight(recorded, at);
        if (weight > 0)
            stack_profile_add_weight(named, image.stack, weight);
    }
}
