#include "trace/trace.h"

#include "base/text.h"
#include "index/identity.h"

#include <stdarg.h>
#include <stdio.h>

void trace_init(struct trace *trace)
{
    *trace = (struct trace){.wanted = ALL_DATA};
    tasks_init(&trace->tasks);
    gpu_devices_init(&trace->gpu_devices);
    gpu_memory_init(&trace->gpu_memory);
    gpu_packets_init(&trace->gpu_packets);
    gpu_calls_init(&trace->gpu_calls);
    images_init(&trace->images);
    interrupts_init(&trace->interrupts);
    io_init(&trace->io);
    methods_init(&trace->methods);
    presents_init(&trace->presents);
    samples_init(&trace->samples);
    switches_init(&trace->switches);
    wakes_init(&trace->wakes);
}

void trace_deinit(struct trace *trace)
{
    pool_deinit(&trace->text);
    VECTOR_FREE(&trace->notes);
    tasks_deinit(&trace->tasks);
    gpu_devices_deinit(&trace->gpu_devices);
    gpu_memory_deinit(&trace->gpu_memory);
    gpu_packets_deinit(&trace->gpu_packets);
    gpu_calls_deinit(&trace->gpu_calls);
    images_deinit(&trace->images);
    interrupts_deinit(&trace->interrupts);
    io_deinit(&trace->io);
    methods_deinit(&trace->methods);
    presents_deinit(&trace->presents);
    samples_deinit(&trace->samples);
    switches_deinit(&trace->switches);
    wakes_deinit(&trace->wakes);
}

enum status trace_check(const struct trace *trace, struct error *err)
{
    TRY(spill_check(&trace->interrupts.rows, err));
    TRY(gpu_memory_check(&trace->gpu_memory, err));
    TRY(gpu_packets_check(&trace->gpu_packets, err));
    TRY(gpu_calls_check(&trace->gpu_calls, err));
    TRY(io_check(&trace->io, err));
    TRY(spill_check(&trace->interrupts.framework_calls, err));
    TRY(spill_check(&trace->presents.steps, err));
    TRY(samples_check(&trace->samples, err));
    TRY(switches_check(&trace->switches, err));
    TRY(spill_check(&trace->wakes.rows, err));
    return STATUS_OK;
}

void trace_add_note(struct trace *trace, const char *format, ...)
{
    char sentence[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof(sentence), format, arguments);
    va_end(arguments);
    SCOPED(buffer_deinit) struct buffer clean = {0};
    text_add_clean(&clean, bytes_of(sentence));
    VECTOR_PUSH(&trace->notes, pool_intern(&trace->text, buffer_bytes(&clean)));
}

struct bytes trace_process_name(const struct trace *trace, const struct process *process)
{
    // The kernel logs it in a code page that the trace does not name, but its image's in Unicode.
    struct bytes name = pool_bytes(&trace->text, process->name);
    for (size_t i = 0; i < name.size && process->program != 0; i++) {
        if (name.data[i] == '?' || name.data[i] > 0x7f)
            return pool_bytes(&trace->text, process->program);
    }
    return name.size == 0 && process->pid == 0 ? bytes_of("Idle") : name;
}

bool trace_name_is_precompiled(struct bytes name)
{
    return text_ends_with_any_case(name, ".ni.dll") || text_ends_with_any_case(name, ".ni.exe");
}

// An image that .NET 2.0 precompiled names the PDB of its assembly, whose code lies elsewhere.
static bool has_borrowed_pdb(const struct trace *trace, const struct image *image)
{
    return trace_name_is_precompiled(pool_bytes(&trace->text, image->name)) &&
           image->debug_file != 0 &&
           !text_ends_with_any_case(pool_bytes(&trace->text, image->debug_file), ".ni.pdb");
}

uint32_t trace_image_module(const struct trace *trace, uint32_t number,
                            struct stack_profile *profile)
{
    const struct image *image = &trace->images.all.items[number];
    struct bytes name = image->name ? pool_bytes(&trace->text, image->name) : bytes_of("[unnamed]");
    struct stack_module module = {.name = stack_profile_file_name(profile, name)};
    if (has_borrowed_pdb(trace, image))
        return stack_profile_module(profile, module);
    if (image->debug_key != 0 && image->debug_file != 0) {
        const uint8_t *key = pool_bytes(&trace->text, image->debug_key).data;
        struct debug_id id = debug_id_from_guid(key, load_u32(key + DEBUG_ID_GUID_SIZE));
        module.debug_id = stack_profile_text(profile, bytes_of(id.text));
        module.debug_file =
            stack_profile_text(profile, pool_bytes(&trace->text, image->debug_file));
    }
    if (image->build_id != 0) {
        const struct pool *text = &trace->text;
        module.debug_file = stack_profile_text(profile, pool_bytes(text, image->debug_file));
        module.debug_id = stack_profile_text(profile, pool_bytes(text, image->build_id));
        module.code_id = stack_profile_text(profile, pool_bytes(text, image->placement));
    }
    if (image->link_time != 0 || (image->checksum != 0 && module.debug_id == 0)) {
        struct code_id id = image->link_time != 0
                                ? code_id_from_pe(image->link_time, (uint32_t)image->size)
                                : code_id_from_checksum(image->checksum, (uint32_t)image->size);
        module.code_id = stack_profile_text(profile, bytes_of(id.text));
    }
    return stack_profile_module(profile, module);
}
