#include "base/cursor.h"
#include "base/file.h"
#include "objfile/elf.h"
#include "objfile/elf_symbols.h"
#include "trace/perf/build_cache.h"
#include "trace/perf/kallsyms.h"
#include "trace/perf/machine.h"

#include <sys/utsname.h>
#include <unistd.h>

#define NOTES_LIMIT 4096

struct kernel {
    struct perf_decoder *decoder;
    const struct perf_mapping *mapping;
    struct debug_id id;
    struct arena arena;
    struct kallsyms list;
    uint64_t shift;   // From the list's addresses to the recording's.
    struct map named; // The places of the symbols that are methods by now.
};

static void kernel_deinit(struct kernel *kernel)
{
    arena_deinit(&kernel->arena);
    kallsyms_deinit(&kernel->list);
    map_deinit(&kernel->named);
}

static struct debug_id id_of(const struct perf_decoder *decoder, const struct perf_mapping *mapping)
{
    struct debug_id id;
    if (debug_id_parse(pool_bytes(&decoder->trace->text, mapping->build_id), &id))
        return id;
    struct perf_listed_build listed = perf_header_build(decoder->header, mapping->path);
    return listed.is_ambiguous ? (struct debug_id){0} : listed.id;
}

static struct debug_id id_of_running_kernel(void)
{
    AUTO_CLOSE int fd = -1;
    uint64_t size;
    uint8_t notes[NOTES_LIMIT];
    if (file_open_regular("/sys/kernel/notes", &(struct error){""}, &fd, &size) != STATUS_OK)
        return (struct debug_id){0};
    ssize_t got = read(fd, notes, sizeof(notes));
    struct cursor c = cursor_over((struct bytes){notes, (size_t)MAX(got, 0)});
    while (cursor_left(&c) > 0) {
        uint64_t owner_size = cursor_u32(&c), value_size = cursor_u32(&c), type = cursor_u32(&c);
        struct bytes owner = cursor_bytes(&c, roundup(owner_size, 4));
        struct bytes value = cursor_bytes(&c, roundup(value_size, 4));
        if (!c.overrun && type == NT_GNU_BUILD_ID && bytes_start_with(owner, bytes_of("GNU")))
            return debug_id_from_build_id((struct bytes){value.data, value_size});
    }
    return (struct debug_id){0};
}

static bool is_build(const char *path, const struct debug_id *wanted)
{
    AUTO_CLOSE int fd = -1;
    SCOPED(file_unmap) struct bytes contents = {0};
    struct error ignored;
    struct elf_summary summary;
    uint64_t size;
    return path && file_open_regular(path, &ignored, &fd, &size) == STATUS_OK &&
           file_map(fd, &ignored, &contents) == STATUS_OK &&
           elf_summarise(contents, &ignored, &summary) == STATUS_OK && summary.has_dwarf &&
           debug_id_equal(&summary.id, wanted);
}

static const char *find_vmlinux(struct kernel *kernel)
{
    static const char *const places[][2] = {
        {"/usr/lib/debug/boot/vmlinux-", ""},
        {"/usr/lib/debug/lib/modules/", "/vmlinux"},
        {"/lib/modules/", "/build/vmlinux"},
        {"/boot/vmlinux-", ""},
    };
    const char *release = kernel->decoder->header->release;
    for (size_t i = 0; release && i < ARRAY_COUNT(places); i++) {
        const char *path =
            arena_printf(&kernel->arena, "%s%s%s", places[i][0], release, places[i][1]);
        if (is_build(path, &kernel->id))
            return path;
    }
    const char *copy = perf_cached_file(&kernel->arena, kernel->id.text, "elf");
    return is_build(copy, &kernel->id) ? copy : NULL;
}

static bool load_list(struct kernel *kernel, const char *path)
{
    kallsyms_deinit(&kernel->list);
    if (path)
        kallsyms_read(path, &kernel->list);
    uint64_t anchor = kallsyms_address_of(&kernel->list, kernel->decoder->kernel_anchor);
    kernel->shift = kernel->mapping->start - anchor;
    return anchor != 0;
}

// The kernel moves at each boot. Without a build id, its release and the size of its code must do.
static bool load_list_of_this_boot(struct kernel *kernel, const struct perf_machine *machine)
{
    const char *release = kernel->decoder->header->release;
    bool has_id = kernel->id.kind != DEBUG_ID_NONE;
    struct debug_id running = id_of_running_kernel();
    struct utsname system = {0};
    uname(&system);
    bool may_be = has_id
                      ? debug_id_equal(&kernel->id, &running)
                      : !machine->is_other_host && (!release || !strcmp(release, system.release));
    if (!may_be || !load_list(kernel, "/proc/kallsyms") || kernel->shift != 0)
        return false;
    uint64_t end = kernel->mapping->start + kernel->mapping->range.size;
    return has_id || end == kallsyms_address_of(&kernel->list, "_etext") ||
           end == kallsyms_address_of(&kernel->list, "_edata");
}

// A file's name has dashes and a suffix where its module's has underscores and none.
static bool is_file_of(const char *file, const char *module)
{
    file += *file == '[';
    for (; *module; file++, module++) {
        if (*file != *module && (*file != '-' || *module != '_'))
            return false;
    }
    return *file == '.' || *file == ']';
}

// Modules are loaded anywhere, so the list must show this one at the very place that it had.
static bool holds_module(const struct kernel *kernel, const struct image *image, const char *module)
{
    size_t above = kallsyms_above(&kernel->list, image->base);
    const struct kernel_symbol *first = above ? &kernel->list.symbols.items[above - 1] : NULL;
    return kernel->shift == 0 && first && first->address == image->base &&
           strcmp(first->module, module) == 0 &&
           is_file_of(pool_text(&kernel->decoder->trace->text, image->name), module);
}

static void name_address(struct kernel *kernel, uint64_t address, bool names_core)
{
    struct trace *trace = kernel->decoder->trace;
    uint32_t number = images_find(&trace->images, KERNEL_SPACE, address);
    size_t above = number ? kallsyms_above(&kernel->list, address - kernel->shift) : 0;
    if (above == 0 || map_get(&kernel->named, above) != 0)
        return;
    map_put(&kernel->named, above, 1);

    const struct image *image = &trace->images.all.items[number];
    const struct kernel_symbol *symbol = &kernel->list.symbols.items[above - 1];
    bool is_core = image->mapping == kernel->decoder->kernel_mapping - 1;
    bool is_last = above == kernel->list.symbols.count;
    if (!symbol->is_code || (is_core ? !names_core || *symbol->module || is_last
                                     : !holds_module(kernel, image, symbol->module)))
        return;
    uint64_t start = symbol->address + kernel->shift, end = image->base + image->size;
    if (!is_last)
        end = MIN(end, symbol[1].address + kernel->shift);
    uint32_t name = pool_intern(&trace->text, elf_symbols_bare_name(symbol->name));
    methods_describe(
        &trace->methods, LIFE_BEGINS, INT64_MIN, KERNEL_SPACE,
        (struct method){.start = start, .size = end - start, .module = image->name, .name = name});
}

// The list is long, and few of its symbols are sampled.
static void name_sampled(struct kernel *kernel, bool names_core)
{
    const struct map *sampled = &kernel->decoder->kernel_addresses;
    for (size_t i = 0; i < sampled->capacity; i++) {
        if (sampled->slots[i].value != 0)
            name_address(kernel, sampled->slots[i].key, names_core);
    }
    VECTOR_FOR (node, &kernel->decoder->trace->samples.fragments.nodes) {
        name_address(kernel, node->frame, names_core);
        name_address(kernel, node->frame - 1, names_core);
    }
}

static void identify_images(struct perf_decoder *decoder, const char *vmlinux)
{
    struct pool *text = &decoder->trace->text;
    VECTOR_FOR (mapped, &decoder->trace->images.kernel.mapped) {
        struct image *image = &decoder->trace->images.all.items[mapped->image];
        bool is_core = image->mapping == decoder->kernel_mapping - 1;
        struct debug_id id = id_of(decoder, &decoder->mappings.items[image->mapping]);
        const char *anchor = is_core ? decoder->kernel_anchor : "module";
        image->build_id = anchor ? pool_intern(text, bytes_of(id.text)) : 0;
        image->placement = pool_intern(text, bytes_of(placement_of_kernel(anchor ?: "").text));
        if (is_core)
            image->debug_file = pool_intern(text, bytes_of(vmlinux ?: "vmlinux"));
    }
}

void perf_name_kernel(const struct perf_machine *machine)
{
    struct perf_decoder *decoder = machine->decoder;
    SCOPED(kernel_deinit) struct kernel kernel = {.decoder = decoder};
    const char *vmlinux = NULL;
    if (decoder->kernel_anchor && decoder->has_kernel_samples) {
        kernel.mapping = &decoder->mappings.items[decoder->kernel_mapping - 1];
        kernel.id = id_of(decoder, kernel.mapping);
        vmlinux = find_vmlinux(&kernel);
        // perf's copy is far quicker to read, but one from another boot cannot name modules.
        const char *copy = perf_cached_file(&kernel.arena, kernel.id.text, "kallsyms");
        if ((load_list(&kernel, copy) && kernel.shift == 0) ||
            load_list_of_this_boot(&kernel, machine) || load_list(&kernel, copy))
            name_sampled(&kernel, !vmlinux);
    }
    identify_images(decoder, vmlinux);
}
