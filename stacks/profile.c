#include "stacks/profile.h"

#include "base/text.h"

#define UNPACKED_KEY ((uint64_t)1 << 63)

void stack_profile_init(struct stack_profile *profile)
{
    *profile = (struct stack_profile){0};
    stack_trie_init(&profile->trie);
    VECTOR_PUSH(&profile->modules, (struct stack_module){0});
    VECTOR_PUSH(&profile->frames, (struct stack_frame){.kind = FRAME_MARKER});
}

void stack_profile_deinit(struct stack_profile *profile)
{
    pool_deinit(&profile->text);
    VECTOR_FREE(&profile->modules);
    VECTOR_FREE(&profile->frames);
    stack_trie_deinit(&profile->trie);
    VECTOR_FREE(&profile->weights);
    VECTOR_FREE(&profile->is_kept);
    map_deinit(&profile->module_numbers);
    map_deinit(&profile->frame_numbers);
    map_deinit(&profile->name_spellings);
    buffer_deinit(&profile->scratch);
}

uint32_t stack_profile_text(struct stack_profile *profile, struct bytes text)
{
    profile->scratch.size = 0;
    text_add_clean(&profile->scratch, text);
    return pool_intern(&profile->text, buffer_bytes(&profile->scratch));
}

uint32_t stack_profile_file_name(struct stack_profile *profile, struct bytes name)
{
    uint32_t spelling = stack_profile_text(profile, name);
    if (spelling == 0)
        return 0;
    profile->scratch.size = 0;
    text_add_lower(&profile->scratch, pool_bytes(&profile->text, spelling));
    uint32_t lower = pool_intern(&profile->text, buffer_bytes(&profile->scratch));
    return map_get_or_put(&profile->name_spellings, lower, spelling);
}

uint32_t stack_profile_module(struct stack_profile *profile, struct stack_module module)
{
    uint32_t fresh = (uint32_t)profile->modules.count;
    uint64_t key = map_mix(map_pair(module.name, module.debug_file)) ^
                   map_pair(module.debug_id, module.code_id);
    for (;; key++) {
        uint32_t number = map_get_or_put(&profile->module_numbers, key, fresh);
        if (number == fresh)
            VECTOR_PUSH(&profile->modules, module);
        if (memcmp(&profile->modules.items[number], &module, sizeof(module)) == 0)
            return number;
    }
}

static unsigned traits_of(const struct stack_frame *frame)
{
    return (unsigned)frame->kind << 2 | (unsigned)frame->is_kernel << 1 | frame->is_return_address;
}

// Nearly every frame fits in its key, so that finding it takes one miss of the cache, not two.
static bool pack(const struct stack_frame *frame, uint64_t *key)
{
    uint64_t detail = frame->number | frame->text;
    *key = (uint64_t)frame->module << 40 | detail << 6 | (frame->text != 0) << 5 | traits_of(frame);
    return frame->module < 1U << 22 && detail >> 34 == 0 &&
           (frame->number == 0 || frame->text == 0);
}

void stack_profile_expect_frame(const struct stack_profile *profile, struct stack_frame frame)
{
    uint64_t key;
    pack(&frame, &key);
    map_prefetch(&profile->frame_numbers, key);
}

uint32_t stack_profile_frame(struct stack_profile *profile, struct stack_frame frame)
{
    uint32_t fresh = (uint32_t)profile->frames.count;
    uint64_t key;
    bool is_packed = pack(&frame, &key);
    if (!is_packed)
        key = map_mix(key ^ map_mix(frame.number)) >> 2 | UNPACKED_KEY;
    for (;; key++) {
        uint32_t number = map_get_or_put(&profile->frame_numbers, key, fresh);
        if (number == fresh)
            VECTOR_PUSH(&profile->frames, frame);
        const struct stack_frame *known = &profile->frames.items[number];
        if (is_packed || (known->number == frame.number && known->module == frame.module &&
                          known->text == frame.text && traits_of(known) == traits_of(&frame)))
            return number;
    }
}

bool *stack_profile_find_kept(const struct stack_profile *profile, bool or_weighed)
{
    bool *found = NEW_ARRAY(bool, profile->trie.nodes.count);
    for (uint32_t node = (uint32_t)profile->trie.nodes.count - 1; node > 0; node--) {
        found[node] |= (node < profile->is_kept.count && profile->is_kept.items[node]) ||
                       (or_weighed && stack_profile_weight(profile, node) > 0);
        found[profile->trie.nodes.items[node].parent] |= found[node];
    }
    return found;
}

bool stack_profile_has_identities(const struct stack_profile *profile)
{
    VECTOR_FOR (module, &profile->modules) {
        if (module->debug_id != 0)
            return true;
    }
    return false;
}

const char *stack_module_name(const struct stack_profile *profile, uint32_t module)
{
    uint32_t name = profile->modules.items[module].name;
    return name ? pool_text(&profile->text, name) : "[unknown]";
}

void stack_add_process_label(struct bytes name, uint64_t pid, struct buffer *out)
{
    if (name.size > 0)
        buffer_add(out, name.data, name.size);
    else
        buffer_add_text(out, "[unknown]");
    buffer_add_text(out, " (");
    if (pid == STACK_UNKNOWN_PID)
        buffer_add_u8(out, '?');
    else
        buffer_add_decimal(out, pid);
    buffer_add_u8(out, ')');
}

static void add_function_label(const struct stack_profile *profile, const struct stack_frame *frame,
                               struct buffer *out)
{
    // Text from other tools can name a function and not its module.
    if (frame->module != 0 || frame->text == 0)
        buffer_add_text(out, stack_module_name(profile, frame->module));
    if (frame->module == 0 && frame->text == 0)
        return;
    struct bytes name = frame->text ? pool_bytes(&profile->text, frame->text) : bytes_of("?");
    if (frame->module != 0)
        buffer_add_u8(out, '!');
    buffer_add(out, name.data, name.size);

    struct stack_position position = stack_frame_position(frame);
    if (position.line != 0) {
        struct bytes file = text_base_name(pool_bytes(&profile->text, position.file));
        buffer_add_text(out, " (");
        buffer_add(out, file.data, file.size);
        buffer_add_u8(out, ':');
        buffer_add_decimal(out, position.line);
        buffer_add_u8(out, ')');
    }
    if (frame->kind == FRAME_INLINED)
        buffer_add_text(out, " [inlined]");
}

void stack_frame_add_label(const struct stack_profile *profile, const struct stack_frame *frame,
                           struct buffer *out)
{
    struct bytes text = pool_bytes(&profile->text, frame->text);
    switch (frame->kind) {
    case FRAME_PROCESS:
        stack_add_process_label(text, frame->number, out);
        break;
    case FRAME_ADDRESS:
        if (frame->module != 0) {
            buffer_add_text(out, stack_module_name(profile, frame->module));
            buffer_add_u8(out, '+');
        }
        buffer_add_hex(out, frame->number);
        break;
    case FRAME_FUNCTION:
    case FRAME_INLINED:
        add_function_label(profile, frame, out);
        break;
    default:
        buffer_add(out, text.data, text.size);
    }
}

static bool is_system_stub(const char *module)
{
    static const char *const stubs[] = {"ntdll.dll",    "kernelbase.dll", "kernel32.dll",
                                        "win32u.dll",   "user32.dll",     "wow64.dll",
                                        "wow64cpu.dll", "wow64win.dll"};
    for (size_t i = 0; i < ARRAY_COUNT(stubs); i++) {
        if (text_equal_any_case(bytes_of(module), stubs[i]))
            return true;
    }
    return false;
}

uint32_t stack_profile_caller(const struct stack_profile *profile, uint32_t stack)
{
    uint32_t innermost = 0, in_user_mode = 0, in_program = 0;
    for (uint32_t at = stack; at != 0; at = profile->trie.nodes.items[at].parent) {
        const struct stack_frame *frame = stack_profile_leaf(profile, at);
        // The user frames under an interrupt are only what it landed on.
        if (frame->kind == FRAME_INTERRUPT)
            in_user_mode = in_program = 0;
        if (!stack_frame_is_code(frame))
            continue;
        innermost = innermost ?: at;
        if (!frame->is_kernel) {
            in_user_mode = in_user_mode ?: at;
            if (in_program == 0 && !is_system_stub(stack_module_name(profile, frame->module)))
                in_program = at;
        }
    }
    return in_program ?: in_user_mode ?: innermost ?: stack;
}
