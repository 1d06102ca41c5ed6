#include "stacks/interrupted.h"

#include "base/text.h"
#include "stacks/markers.h"

// Outside the idle loop, at least this many kernel frames in a row lead into a DPC.
#define SHORTEST_DPC_DISPATCH 3

enum shape {
    SHAPE_TELLS_NOTHING,
    SHAPE_AT_START,
    SHAPE_BEFORE_DISPATCH,
};

#define NEVER_IN_EITHER (ROLE_NEVER_IN_DPC | ROLE_NEVER_IN_ISR)

struct role_of {
    const char *name;
    uint8_t roles;
};

static const struct role_of modules[] = {
    {"ntoskrnl.exe", ROLE_IN_KERNEL_IMAGE}, {"ntkrnlmp.exe", ROLE_IN_KERNEL_IMAGE},
    {"ntkrnlpa.exe", ROLE_IN_KERNEL_IMAGE}, {"ntkrpamp.exe", ROLE_IN_KERNEL_IMAGE},
    {"ntkrla57.exe", ROLE_IN_KERNEL_IMAGE}, {"win32k.sys", NEVER_IN_EITHER},
    {"win32kbase.sys", ROLE_NEVER_IN_ISR},  {"win32kfull.sys", NEVER_IN_EITHER},
    {"ntfs.sys", ROLE_NEVER_IN_ISR},        {"refs.sys", ROLE_NEVER_IN_ISR},
    {"fastfat.sys", ROLE_NEVER_IN_ISR},     {"fltmgr.sys", ROLE_NEVER_IN_ISR},
    {"fileinfo.sys", ROLE_NEVER_IN_ISR},    {"afd.sys", ROLE_NEVER_IN_ISR},
    {"tcpip.sys", ROLE_NEVER_IN_ISR},       {"netio.sys", ROLE_NEVER_IN_ISR},
};

// Each also stands for the longer names that start with it, such as KiInterruptDispatchNoLock.
static const struct role_of functions[] = {
    {"KiDpcInterrupt", ROLE_ENTERS_DPC},
    {"KiDispatchInterrupt", ROLE_ENTERS_DPC},
    {"KxRetireDpcList", ROLE_ENTERS_DPC},
    {"KyRetireDpcList", ROLE_ENTERS_DPC},
    {"KiRetireDpcList", ROLE_ENTERS_DPC},
    {"KiExecuteDpc", ROLE_ENTERS_DPC},
    {"KiInterruptDispatch", ROLE_ENTERS_ISR},
    {"KiInterruptSubDispatch", ROLE_ENTERS_ISR},
    {"KiChainedDispatch", ROLE_ENTERS_ISR},
    {"KiCallInterruptServiceRoutine", ROLE_ENTERS_ISR},
    {"KiSecondaryClockInterrupt", ROLE_ENTERS_ISR},
    {"KiIpiInterrupt", ROLE_ENTERS_ISR},
    {"KiHvInterrupt", ROLE_ENTERS_ISR},
    {"KiVmbusInterrupt", ROLE_ENTERS_ISR},
    {"KiNmiInterrupt", ROLE_ENTERS_ISR},
};

uint8_t stack_module_roles(struct bytes name)
{
    for (size_t i = 0; i < ARRAY_COUNT(modules); i++) {
        if (text_equal_any_case(name, modules[i].name))
            return modules[i].roles;
    }
    return 0;
}

uint8_t stack_kernel_function_roles(struct bytes name)
{
    for (size_t i = 0; i < ARRAY_COUNT(functions); i++) {
        struct bytes start = bytes_of(functions[i].name);
        if (bytes_equal((struct bytes){name.data, MIN(name.size, start.size)}, start))
            return functions[i].roles;
    }
    return 0;
}

bool stack_module_is_core(struct bytes name)
{
    return (stack_module_roles(name) & ROLE_IN_KERNEL_IMAGE) ||
           text_equal_any_case(name, "hal.dll");
}

// A client of the daemon gives the process as plain text.
static bool is_busy_process(const struct stack_profile *profile, const struct stack_frame *frame)
{
    return frame->kind == FRAME_PROCESS
               ? !stack_frame_is_idle_process(frame)
               : !bytes_equal(pool_bytes(&profile->text, frame->text), bytes_of("Idle (0)"));
}

struct interrupt_walk interrupt_walk_start(const struct stack_profile *profile, uint32_t stack)
{
    uint32_t root = profile->trie.nodes.items[stack].parent;
    bool is_isr = stack_marker_is(profile, stack_profile_leaf(profile, stack), MARKER_ISR);
    bool shape_tells =
        !is_isr && root != 0 && is_busy_process(profile, stack_profile_leaf(profile, root));
    return (struct interrupt_walk){
        .is_inside = true,
        .is_isr = is_isr,
        .shape = shape_tells ? SHAPE_AT_START : SHAPE_TELLS_NOTHING,
    };
}

void interrupt_walk_pass(struct interrupt_walk *walk, const struct stack_profile *profile,
                         const struct stack_frame *marker)
{
    walk->kernel_run = 0;
    if (!stack_marker_is(profile, marker, MARKER_NO_USER_HALF))
        walk->shape = SHAPE_TELLS_NOTHING;
}

uint32_t interrupt_walk_step(struct interrupt_walk *walk, uint8_t roles, uint8_t outer_roles)
{
    bool in_kernel_image = roles & ROLE_IN_KERNEL_IMAGE;
    if (roles & (walk->is_isr ? ROLE_ENTERS_ISR : ROLE_ENTERS_DPC)) {
        walk->shape = SHAPE_TELLS_NOTHING;
        return 0;
    }
    // A walk that does not reach back to the kernel broke off, perhaps inside the DPC.
    if (walk->shape == SHAPE_AT_START)
        walk->shape = in_kernel_image ? SHAPE_BEFORE_DISPATCH : SHAPE_TELLS_NOTHING;
    if (walk->shape == SHAPE_BEFORE_DISPATCH) {
        walk->kernel_run = in_kernel_image ? walk->kernel_run + 1 : 0;
        if (walk->kernel_run == SHORTEST_DPC_DISPATCH) {
            walk->shape = SHAPE_TELLS_NOTHING;
            return SHORTEST_DPC_DISPATCH - 1;
        }
    }
    bool outer_was_interrupted =
        outer_roles & (walk->is_isr ? ROLE_NEVER_IN_ISR : ROLE_NEVER_IN_DPC);
    return in_kernel_image && outer_was_interrupted ? 0 : WALK_KEEPS_ALL;
}
