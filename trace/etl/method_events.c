// .NET and script engines log the code that they compile. A method refers to its origin, which is
// an assembly or a script, by an id that a rundown explains only after the methods.
#include "trace/etl/decoder.h"

#include "base/text.h"

#define IS_DYNAMIC 0x1
#define IS_RUNTIME_HELPER 0x10

static uint32_t process_of(struct etl_decoder *decoder, const struct etl_event *event)
{
    return tasks_owner(&decoder->trace->tasks, etl_kind_of(event)->variant, event->time,
                       etl_author_of(event).pid);
}

// Ids are reused, so each lifetime is an origin of its own. `name` is 0 in a method's event.
static uint32_t origin_of(struct etl_decoder *decoder, uint32_t process, uint64_t id, bool begins,
                          uint32_t name)
{
    uint64_t key = map_mix(id) + process;
    uint32_t place = map_get(&decoder->origin_places, key);
    const struct code_origin *known = place ? &decoder->origins.items[place - 1] : NULL;
    if (!known || (begins && known->has_ended) || (name && known->name && name != known->name)) {
        VECTOR_PUSH(&decoder->origins, (struct code_origin){0});
        place = (uint32_t)decoder->origins.count;
        map_put(&decoder->origin_places, key, place);
    }
    return place - 1;
}

static void describe_origin(struct etl_decoder *decoder, const struct etl_event *event, uint64_t id,
                            struct bytes path)
{
    enum life_event life = etl_kind_of(event)->variant;
    uint32_t name = pool_intern(&decoder->trace->text, text_trim(text_base_name(path)));
    uint32_t number = origin_of(decoder, process_of(decoder, event), id, life == LIFE_BEGINS, name);
    struct code_origin *origin = &decoder->origins.items[number];
    origin->name = name ?: origin->name;
    origin->has_ended |= life == LIFE_ENDS;
}

// Its name is in the decoder's text.
static void describe_method(struct etl_decoder *decoder, const struct etl_event *event,
                            struct method seen, uint64_t origin_id, uint32_t token)
{
    struct trace *trace = decoder->trace;
    enum life_event life = etl_kind_of(event)->variant;
    uint32_t process = process_of(decoder, event);
    seen.name = pool_intern(&trace->text, buffer_bytes(&decoder->text));
    trace->tasks.processes.items[process].has_method_rundown |= life == LIFE_GOES_ON;
    size_t fresh = trace->methods.all.count;
    if (methods_describe(&trace->methods, life, event->time, process, seen) != fresh)
        return;
    uint32_t origin = origin_of(decoder, process, origin_id, life == LIFE_BEGINS, 0);
    VECTOR_PUSH(&decoder->method_origins, (struct method_origin){(uint32_t)fresh, origin, token});
}

void etl_finish_methods(struct etl_decoder *decoder)
{
    struct trace *trace = decoder->trace;
    VECTOR_FOR (link, &decoder->method_origins) {
        struct method *method = &trace->methods.all.items[link->method];
        method->module = decoder->origins.items[link->origin].name;
        if (method->name == 0 && link->token != 0) {
            AUTO_FREE char *name = memory_printf("[token 0x%08x]", link->token);
            method->name = pool_intern(&trace->text, bytes_of(name));
        }
    }
}

static bool decode_clr_method(struct etl_decoder *decoder, const struct etl_event *event,
                              bool has_names)
{
    // These fields are 8 bytes wide in 32-bit processes too.
    struct cursor c = etl_payload(event);
    struct method seen = {.id = cursor_u64(&c)};
    uint64_t module = cursor_u64(&c);
    seen.start = cursor_u64(&c);
    seen.size = cursor_u32(&c);
    uint32_t token = cursor_u32(&c);
    uint32_t flags = cursor_u32(&c);
    struct bytes type = has_names ? cursor_utf16(&c) : (struct bytes){0};
    struct bytes name = has_names ? cursor_utf16(&c) : (struct bytes){0};
    if (c.overrun)
        return false;

    if (flags & IS_RUNTIME_HELPER)
        type.size = 0; // It reads "NULL".
    decoder->text.size = 0;
    text_add_utf16(&decoder->text, type);
    if (type.size > 0 && name.size > 0)
        buffer_add_u8(&decoder->text, '.');
    text_add_utf16(&decoder->text, name);
    describe_method(decoder, event, seen, module, flags & IS_DYNAMIC ? 0 : token);
    return true;
}

static bool decode_terse(struct etl_decoder *decoder, const struct etl_event *event)
{
    return decode_clr_method(decoder, event, false);
}

static bool decode_verbose(struct etl_decoder *decoder, const struct etl_event *event)
{
    return decode_clr_method(decoder, event, true);
}

static bool decode_module(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint64_t id = cursor_u64(&c);
    cursor_skip(&c, 16); // Assembly, flags, reserved.
    struct bytes path = cursor_utf16(&c);
    if (c.overrun)
        return false;
    decoder->text.size = 0;
    text_add_utf16(&decoder->text, path);
    describe_origin(decoder, event, id, buffer_bytes(&decoder->text));
    return true;
}

static bool decode_script_method(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint64_t context = cursor_pointer(&c, event->pointer_size);
    struct method seen = {.start = cursor_pointer(&c, event->pointer_size)};
    seen.size = cursor_u64(&c);
    cursor_skip(&c, 8); // Id, flags, kind of range.
    uint64_t script = cursor_u64(&c);
    cursor_skip(&c, 8); // Line, column.
    struct bytes name = cursor_utf16(&c);
    if (c.overrun)
        return false;
    decoder->text.size = 0;
    text_add_utf16(&decoder->text, name);
    if (name.size == 0)
        buffer_add_text(&decoder->text, "[anonymous]");
    describe_method(decoder, event, seen, map_mix(context) ^ script, 0);
    return true;
}

static bool decode_script(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint64_t script = cursor_u64(&c);
    uint64_t context = cursor_pointer(&c, event->pointer_size);
    cursor_skip(&c, 4); // Flags.
    struct bytes url = cursor_utf16(&c);
    if (c.overrun)
        return false;
    decoder->text.size = 0;
    text_add_utf16(&decoder->text, url);
    const char *text = buffer_text(&decoder->text);
    describe_origin(decoder, event, map_mix(context) ^ script,
                    (struct bytes){(const uint8_t *)text, strcspn(text, "?")});
    return true;
}

static const struct etl_provider runtime = {
    "DotNETRuntime",
    {0xe13c0d23, 0xccbc, 0x4e12, "\x93\x1b\xd9\xcc\x2e\xee\x27\xe4"},
    .is_manifest = true};
static const struct etl_provider rundown = {
    "DotNETRuntimeRundown",
    {0xa669021c, 0xc450, 0x4609, "\xa0\x35\x5a\xf5\x9a\xf4\xdf\x18"},
    .is_manifest = true};
// V8 logs as JScript does, and under its GUID.
static const struct etl_provider jscript = {
    "JScript",
    {0x57277741, 0x3638, 0x4a4b, "\xbd\xba\x0a\xc6\xe4\x5d\xa5\x6c"},
    .is_manifest = true};

// The coverage is that of methods. Their origins are read with the trace's structure.
static const struct etl_kind kinds[] = {
    {&runtime, 141, 0, 2, decode_terse, DATA_METHODS, .variant = LIFE_BEGINS},
    {&runtime, 142, 0, 2, decode_terse, DATA_METHODS, .variant = LIFE_ENDS},
    {&runtime, 143, 0, 2, decode_verbose, DATA_METHODS, .variant = LIFE_BEGINS},
    {&runtime, 144, 0, 2, decode_verbose, DATA_METHODS, .variant = LIFE_ENDS},
    {&rundown, 141, 0, 2, decode_terse, DATA_METHODS, .variant = LIFE_GOES_ON},
    {&rundown, 142, 0, 2, decode_terse, DATA_METHODS, .variant = LIFE_GOES_ON},
    {&rundown, 143, 0, 2, decode_verbose, DATA_METHODS, .variant = LIFE_GOES_ON},
    {&rundown, 144, 0, 2, decode_verbose, DATA_METHODS, .variant = LIFE_GOES_ON},
    {&runtime, 152, 0, 2, decode_module, .variant = LIFE_BEGINS},
    {&runtime, 153, 0, 2, decode_module, .variant = LIFE_ENDS},
    {&rundown, 153, 0, 2, decode_module, .variant = LIFE_GOES_ON},
    {&rundown, 154, 0, 2, decode_module, .variant = LIFE_GOES_ON},

    {&jscript, 9, 0, 0, decode_script_method, DATA_METHODS, .variant = LIFE_BEGINS},
    {&jscript, 10, 0, 0, decode_script_method, DATA_METHODS, .variant = LIFE_ENDS},
    {&jscript, 5, 0, 0, decode_script_method, DATA_METHODS, .variant = LIFE_GOES_ON},
    {&jscript, 6, 0, 0, decode_script_method, DATA_METHODS, .variant = LIFE_GOES_ON},
    {&jscript, 41, 0, 0, decode_script, .variant = LIFE_BEGINS},
    {&jscript, 42, 0, 0, decode_script, .variant = LIFE_ENDS},
    {&jscript, 39, 0, 0, decode_script, .variant = LIFE_GOES_ON},
    {&jscript, 40, 0, 0, decode_script, .variant = LIFE_GOES_ON},
};

ETL_FAMILY(etl_method_events, kinds);
