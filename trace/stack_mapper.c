#include "trace/stack_mapper.h"

#include "base/text.h"

#define DEEPEST_RECORDED_STACK 192

/** Where a fragment, taken as return addresses, last led from a given stack. */
struct graft {
    uint32_t onto, version, result;
};

/** A frame that is about to be added. */
struct step {
    struct stack_frame frame;
    uint32_t fragment;
};

/**
 * What an address space has been taken to hold. Methods come and go too often to count each as a
 * change, so the version moves on only when an answer that was given stops being true.
 */
struct space_view {
    uint32_t version;
    uint32_t images_version, kernel_version; // What it rests on.
    int64_t true_until;
};

struct stack_mapper {
    struct trace *trace;
    struct stack_profile *profile;
    const struct stack_node *fragments;
    uint32_t process;
    int64_t time;
    struct space_view kernel, *processes;
    uint32_t newest_version;

    uint32_t *module_of_image;
    struct method_label {
        uint32_t module, text;
    } *labels;            // For each method; zero until it is needed.
    uint8_t *depths;      // Of each fragment, up to DEEPEST_RECORDED_STACK.
    struct graft *grafts; // For each fragment.
    VECTOR(struct step) path;
    struct map inner_addresses; // Filled at the first stack that may be truncated.
};

struct stack_mapper *stack_mapper_create(struct trace *trace, struct stack_profile *profile)
{
    size_t count = trace->samples.fragments.nodes.count;
    struct stack_mapper *mapper = NEW(struct stack_mapper);
    mapper->trace = trace;
    mapper->profile = profile;
    mapper->fragments = trace->samples.fragments.nodes.items;
    mapper->module_of_image = NEW_ARRAY(uint32_t, trace->images.all.count);
    mapper->processes = NEW_ARRAY(struct space_view, trace->tasks.processes.count);
    mapper->labels = NEW_ARRAY(struct method_label, trace->methods.all.count);
    mapper->grafts = NEW_ARRAY(struct graft, count);
    mapper->depths = NEW_ARRAY(uint8_t, count);
    for (size_t i = 1; i < count; i++) {
        uint8_t outer = mapper->depths[mapper->fragments[i].parent];
        mapper->depths[i] = outer + (outer < DEEPEST_RECORDED_STACK);
    }
    return mapper;
}

void stack_mapper_destroy(struct stack_mapper **mapper)
{
    free((*mapper)->module_of_image);
    free((*mapper)->processes);
    free((*mapper)->labels);
    free((*mapper)->depths);
    free((*mapper)->grafts);
    VECTOR_FREE(&(*mapper)->path);
    map_deinit(&(*mapper)->inner_addresses);
    free(*mapper);
    *mapper = NULL;
}

static uint32_t move_view(struct stack_mapper *mapper, struct space_view *view,
                          uint32_t images_version, uint32_t kernel_version)
{
    if (view->images_version != images_version || view->kernel_version != kernel_version ||
        mapper->time >= view->true_until)
        *view = (struct space_view){++mapper->newest_version, images_version, kernel_version,
                                    INT64_MAX};
    return view->version;
}

uint32_t stack_mapper_move_to(struct stack_mapper *mapper, uint32_t process, int64_t time)
{
    mapper->process = process;
    mapper->time = time;
    uint32_t images_version = images_replay_to(&mapper->trace->images, process, time);
    uint32_t kernel = move_view(mapper, &mapper->kernel, mapper->trace->images.kernel.version, 0);
    return move_view(mapper, &mapper->processes[process], images_version, kernel);
}

static struct space_view *view_of(struct stack_mapper *mapper, bool is_kernel)
{
    return is_kernel ? &mapper->kernel : &mapper->processes[mapper->process];
}

static struct stack_frame method_frame(struct stack_mapper *mapper, uint32_t number, bool is_kernel)
{
    struct method_label *label = &mapper->labels[number];
    if (label->module == 0) {
        const struct pool *text = &mapper->trace->text;
        const struct method *method = &mapper->trace->methods.all.items[number];
        struct bytes module = method->module ? pool_bytes(text, method->module) : bytes_of("[jit]");
        label->module = stack_profile_module(
            mapper->profile,
            (struct stack_module){.name = stack_profile_file_name(mapper->profile, module)});
        label->text =
            stack_profile_text(mapper->profile, text_trim(pool_bytes(text, method->name)));
    }
    return (struct stack_frame){.kind = FRAME_FUNCTION,
                                .module = label->module,
                                .text = label->text,
                                .is_kernel = is_kernel};
}

// Looking a frame up is likely to miss the cache, so that starts here and ends in add_frame().
static struct stack_frame frame_at(struct stack_mapper *mapper, uint64_t address, bool is_kernel,
                                   bool is_return_address)
{
    uint32_t space = is_kernel ? KERNEL_SPACE : mapper->process;
    if (methods_are_in(&mapper->trace->methods, space)) {
        uint32_t method = methods_find(&mapper->trace->methods, space, address - is_return_address,
                                       mapper->time, &view_of(mapper, is_kernel)->true_until);
        if (method != 0)
            return method_frame(mapper, method, is_kernel);
    }
    const struct images *images = &mapper->trace->images;
    uint32_t image = images_find(images, space, address);
    if (image != 0 && mapper->module_of_image[image] == 0)
        mapper->module_of_image[image] = trace_image_module(mapper->trace, image, mapper->profile);
    struct stack_frame frame = {
        .kind = FRAME_ADDRESS,
        .module = mapper->module_of_image[image],
        .number = address - images->all.items[image].base + images->all.items[image].origin,
        .is_kernel = is_kernel,
        .is_return_address = is_return_address,
    };
    stack_profile_expect_frame(mapper->profile, frame);
    return frame;
}

static uint32_t add_frame(struct stack_mapper *mapper, uint32_t stack, struct stack_frame frame)
{
    return stack_trie_child(&mapper->profile->trie, stack,
                            stack_profile_frame(mapper->profile, frame));
}

// Outer frames are shared by many stacks, so this climbs only to the first one that it has mapped.
// The innermost address is where the thread stopped, so it alone is no return address.
static uint32_t add_frames(struct stack_mapper *mapper, uint32_t onto, uint32_t callers,
                           uint64_t innermost, bool is_kernel)
{
    struct stack_frame last = frame_at(mapper, innermost, is_kernel, false);
    uint32_t version = view_of(mapper, is_kernel)->version;
    uint32_t stack = onto;
    for (uint32_t at = callers; at != 0; at = mapper->fragments[at].parent) {
        const struct graft *graft = &mapper->grafts[at];
        if (graft->onto == onto && graft->version == version) {
            stack = graft->result;
            break;
        }
        VECTOR_PUSH(
            &mapper->path,
            (struct step){frame_at(mapper, mapper->fragments[at].frame, is_kernel, true), at});
    }
    while (mapper->path.count > 0) {
        const struct step *step = &mapper->path.items[--mapper->path.count];
        stack = add_frame(mapper, stack, step->frame);
        mapper->grafts[step->fragment] = (struct graft){onto, version, stack};
    }
    return add_frame(mapper, stack, last);
}

uint32_t stack_mapper_add_half(struct stack_mapper *mapper, uint32_t stack, uint32_t half,
                               bool is_kernel)
{
    const struct stack_node *innermost = &mapper->fragments[half];
    return half ? add_frames(mapper, stack, innermost->parent, innermost->frame, is_kernel) : stack;
}

uint32_t stack_mapper_add_sampled(struct stack_mapper *mapper, uint32_t stack, uint32_t half,
                                  uint64_t address, bool is_kernel)
{
    const struct stack_node *innermost = &mapper->fragments[half];
    uint32_t callers = half != 0 && innermost->frame == address ? innermost->parent : half;
    return add_frames(mapper, stack, callers, address, is_kernel);
}

static bool is_in_ntdll(const struct stack_mapper *mapper, uint64_t address)
{
    const struct trace *trace = mapper->trace;
    uint32_t image = images_find(&trace->images, mapper->process, address);
    return text_equal_any_case(pool_bytes(&trace->text, trace->images.all.items[image].name),
                               "ntdll.dll");
}

// Every user thread starts in ntdll.dll, at an address that nothing calls.
static bool is_thread_start(struct stack_mapper *mapper, uint64_t address)
{
    if (!is_in_ntdll(mapper, address))
        return false;
    if (mapper->inner_addresses.count == 0) {
        VECTOR_FOR (node, &mapper->trace->samples.fragments.nodes) {
            if (node->parent != 0)
                map_put(&mapper->inner_addresses, node->frame, 1);
        }
    }
    return map_get(&mapper->inner_addresses, address) == 0;
}

bool stack_mapper_is_truncated(struct stack_mapper *mapper, struct sample_stack halves)
{
    if (mapper->trace->facts.platform != PLATFORM_WINDOWS ||
        mapper->depths[halves.kernel] + mapper->depths[halves.user] < DEEPEST_RECORDED_STACK)
        return false;
    uint32_t outermost = halves.user;
    while (mapper->fragments[outermost].parent != 0)
        outermost = mapper->fragments[outermost].parent;
    return halves.user == 0 || !is_thread_start(mapper, mapper->fragments[outermost].frame);
}
