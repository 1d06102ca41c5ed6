#include "trace/port_drivers.h"

#include "base/text.h"
#include "stacks/interrupted.h"

// A frame this close after a routine's start is taken for the routine's own.
#define LONGEST_ROUTINE (8 * KIB)

enum module_class {
    NOT_YET_KNOWN,
    CORE,
    PORT,
    SERVICE, // Port drivers call it, but it drives no device.
    DEVICE,
};

static const char *const port_names[] = {
    "ataport.sys",  "dxgkrnl.sys",      "hdaudbus.sys", "ks.sys",
    "ndis.sys",     "netadaptercx.sys", "portcls.sys",  "scsiport.sys",
    "storport.sys", "usbport.sys",      "videoprt.sys", "wdf01000.sys",
};

static const char *const service_names[] = {
    "classpnp.sys", "dxgmms1.sys", "dxgmms2.sys", "netio.sys",       "nwifi.sys",    "pacer.sys",
    "pciidex.sys",  "tcpip.sys",   "wfplwfs.sys", "wpprecorder.sys", "watchdog.sys", "vwififlt.sys",
};

static bool is_among(struct bytes name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (text_equal_any_case(name, names[i]))
            return true;
    }
    return false;
}

static enum module_class class_of(struct port_drivers *ports, const struct stack_profile *profile,
                                  uint32_t module)
{
    VECTOR_PAD_TO(&ports->class_of_module, (size_t)module + 1);
    uint8_t *class = &ports->class_of_module.items[module];
    if (*class != NOT_YET_KNOWN)
        return *class;
    struct bytes name = bytes_of(stack_module_name(profile, module));
    if (stack_module_is_core(name))
        return *class = CORE;
    if (is_among(name, port_names, ARRAY_COUNT(port_names)))
        return *class = PORT;
    bool is_service = module == 0 || is_among(name, service_names, ARRAY_COUNT(service_names));
    return *class = is_service ? SERVICE : DEVICE;
}

void port_drivers_deinit(struct port_drivers *ports)
{
    VECTOR_FREE(&ports->class_of_module);
    VECTOR_FREE(&ports->frames);
}

// The port driver may also be in the code that was interrupted, or be called back further in.
// Returns the count of the frames if it is not there at all.
static size_t find_routine(struct port_drivers *ports, const struct stack_profile *profile,
                           const struct stack_frame *routine)
{
    size_t count = ports->frames.count, found = count;
    for (size_t at = 0; at < count; at++) {
        const struct stack_frame *frame = ports->frames.items[at];
        if (frame->module != routine->module ||
            (at + 1 < count &&
             class_of(ports, profile, ports->frames.items[at + 1]->module) != CORE))
            continue;
        if (frame->number - routine->number < LONGEST_ROUTINE)
            return at;
        found = MIN(found, at);
    }
    return found;
}

// A routine that ends by jumping to the driver leaves no frame. Drivers that the sample's own frame
// follows with no kernel frame between cannot be the interrupted ones.
static size_t find_missing_routine(struct port_drivers *ports, const struct stack_profile *profile)
{
    for (size_t at = 0; at < ports->frames.count; at++) {
        if (class_of(ports, profile, ports->frames.items[at]->module) == CORE)
            return at;
    }
    return 0;
}

uint32_t port_drivers_behind(struct port_drivers *ports, const struct stack_profile *profile,
                             uint32_t routine_stack, uint32_t sample)
{
    const struct stack_frame *routine = stack_profile_leaf(profile, routine_stack);
    if (class_of(ports, profile, routine->module) != PORT)
        return 0;
    ports->frames.count = 0; // Innermost first.
    for (; sample != 0; sample = profile->trie.nodes.items[sample].parent) {
        const struct stack_frame *frame = stack_profile_leaf(profile, sample);
        if (!stack_frame_is_code(frame) || !frame->is_kernel)
            break;
        VECTOR_PUSH(&ports->frames, frame);
    }
    size_t at = find_routine(ports, profile, routine);
    if (at == ports->frames.count)
        at = find_missing_routine(ports, profile);
    while (at > 0) {
        uint32_t module = ports->frames.items[--at]->module;
        enum module_class class = class_of(ports, profile, module);
        if (class != PORT)
            return class == DEVICE ? module : 0;
    }
    return 0;
}
