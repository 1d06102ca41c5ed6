#include "stacks/parser.h"

#include "base/text.h"
#include "stacks/markers.h"

#define MODULE_PREFIX "# module "
#define BUILDS_PREFIX "# builds="
#define QUOTED_SIZE 60
#define MOST_MARKS_IN_A_MODULE 8 // A module's name may hold a '!' too.

struct build {
    uint32_t module;
    bool is_kernel;
};

/** What a label means. It is worked out once, since most labels come many times. */
struct label {
    uint32_t module_name; // 0 unless it is an offset or a function in a module.
    struct stack_frame frame;
    uint32_t numbers[2]; // Of the frame as it is, and as a return address; 0 until needed.
    bool has_several_builds;
    uint32_t process; // The frame that it is at the start of a stack, if it reads as a process.
};

struct stack_parser {
    struct stack_profile *profile;
    uint64_t total_weight, unclear_stacks;
    bool has_stacks;                    // Since the last line about a module.
    bool has_two_counts, has_one_count; // Whether any line looks so, and any is surely so.

    VECTOR(struct build) builds;
    struct map build_count;       // By name.
    struct map place_of_build;    // By name and nth: one more than its place in `builds`.
    VECTOR(uint64_t) next_builds; // From the line before.

    struct pool spellings;
    VECTOR(struct label) labels; // By spelling.
    VECTOR(uint32_t) stack;
};

struct stack_parser *stack_parser_create(struct stack_profile *profile)
{
    struct stack_parser *parser = NEW(struct stack_parser);
    parser->profile = profile;
    return parser;
}

static void forget_modules(struct stack_parser *parser)
{
    VECTOR_FREE(&parser->builds);
    map_deinit(&parser->build_count);
    map_deinit(&parser->place_of_build);
    pool_deinit(&parser->spellings);
    VECTOR_FREE(&parser->labels);
    parser->has_stacks = false;
}

void stack_parser_destroy(struct stack_parser **parser)
{
    forget_modules(*parser);
    VECTOR_FREE(&(*parser)->next_builds);
    VECTOR_FREE(&(*parser)->stack);
    free(*parser);
    *parser = NULL;
}

uint64_t stack_parser_unclear_stacks(const struct stack_parser *parser)
{
    return parser->unclear_stacks;
}

static struct bytes from(struct bytes text, size_t start)
{
    return (struct bytes){text.data + start, text.size - start};
}

// Takes what comes before the next separator, without the blanks around it.
static struct bytes take_field(struct bytes *rest, char separator)
{
    const uint8_t *end = memchr(rest->data, separator, rest->size);
    struct bytes field = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
    *rest = from(*rest, field.size + (end != NULL));
    return text_trim(field);
}

static void read_module(struct stack_parser *parser, struct bytes fields)
{
    // Files that were joined each start with their own modules.
    if (parser->has_stacks)
        forget_modules(parser);
    struct stack_profile *profile = parser->profile;
    struct stack_module module = {.name =
                                      stack_profile_file_name(profile, take_field(&fields, ';'))};
    module.debug_file = stack_profile_text(profile, take_field(&fields, ';'));
    module.debug_id = stack_profile_text(profile, take_field(&fields, ';'));
    module.code_id = stack_profile_text(profile, take_field(&fields, ';'));
    bool is_kernel = text_equal_any_case(take_field(&fields, ';'), "kernel");

    VECTOR_PUSH(&parser->builds, (struct build){stack_profile_module(profile, module), is_kernel});
    uint32_t nth = map_get(&parser->build_count, module.name) + 1;
    map_put(&parser->build_count, module.name, nth);
    map_put(&parser->place_of_build, map_pair(module.name, nth), (uint32_t)parser->builds.count);
}

// A build that is not listed becomes a module with a name alone.
static void set_build(struct stack_parser *parser, uint32_t name, uint64_t nth,
                      struct stack_frame *frame)
{
    uint32_t place =
        nth >> 32 ? 0 : map_get(&parser->place_of_build, map_pair(name, (uint32_t)nth));
    frame->module =
        place ? parser->builds.items[place - 1].module
              : stack_profile_module(parser->profile, (struct stack_module){.name = name});
    frame->is_kernel = place && parser->builds.items[place - 1].is_kernel;
}

static void set_module(struct stack_parser *parser, uint32_t name, struct label *label)
{
    label->module_name = name;
    label->has_several_builds = map_get(&parser->build_count, name) > 1;
    if (name != 0 && !label->has_several_builds)
        set_build(parser, name, 1, &label->frame);
}

static bool read_address(struct stack_parser *parser, struct bytes text, struct label *label)
{
    const uint8_t *plus = memrchr(text.data, '+', text.size);
    struct bytes name = {text.data, plus ? (size_t)(plus - text.data) : 0};
    struct bytes digits = from(text, name.size + (plus != NULL));
    if (digits.size < 3 || !text_equal_any_case((struct bytes){digits.data, 2}, "0x") ||
        memchr(name.data, '!', name.size) || !text_parse_hex(digits, &label->frame.number))
        return false;
    label->frame.kind = FRAME_ADDRESS;
    label->frame.is_kernel = label->frame.number >> 63;
    set_module(parser, stack_profile_file_name(parser->profile, name), label);
    return true;
}

// Code that the trace named itself. Only a listed module is known to be the kernel's or not.
static bool read_function(struct stack_parser *parser, struct bytes text, struct label *label)
{
    size_t marks_left = parser->builds.count > 0 ? MOST_MARKS_IN_A_MODULE + 1 : 0;
    for (size_t at = 0; at < text.size && marks_left > 0; at++) {
        if (text.data[at] != '!')
            continue;
        marks_left--;
        uint32_t name = stack_profile_file_name(parser->profile, (struct bytes){text.data, at});
        if (map_get(&parser->build_count, name) == 0)
            continue;
        struct bytes function = from(text, at + 1);
        label->frame.kind = FRAME_FUNCTION;
        if (!bytes_equal(function, bytes_of("?")))
            label->frame.text = stack_profile_text(parser->profile, function);
        set_module(parser, name, label);
        return true;
    }
    return false;
}

static bool drop_suffix(struct bytes *text, const char *suffix)
{
    size_t size = strlen(suffix);
    bool has_it =
        text->size > size && bytes_equal(from(*text, text->size - size), bytes_of(suffix));
    text->size -= has_it ? size : 0;
    return has_it;
}

// "name (pid)", or 0.
static uint32_t read_process(struct stack_profile *profile, struct bytes text)
{
    const uint8_t *open = drop_suffix(&text, ")") ? memrchr(text.data, '(', text.size) : NULL;
    if (!open)
        return 0;
    struct bytes name = {text.data, (size_t)(open - text.data)}, id = from(text, name.size + 1);
    uint64_t pid = STACK_UNKNOWN_PID;
    bool has_pid = text_parse_decimal(id, &pid) && pid < STACK_UNKNOWN_PID &&
                   (id.size == 1 || id.data[0] != '0');
    if (!drop_suffix(&name, " ") || !(has_pid || bytes_equal(id, bytes_of("?"))))
        return 0;
    return stack_profile_frame(profile,
                               (struct stack_frame){.kind = FRAME_PROCESS,
                                                    .number = pid,
                                                    .text = stack_profile_text(profile, name)});
}

// What comes before the '!' of "module!function". Other tools' names can hold one too.
static struct bytes module_part(struct bytes text)
{
    const uint8_t *mark = memchr(text.data, '!', text.size);
    struct bytes module = {text.data, mark ? (size_t)(mark - text.data) : 0};
    bool is_code = module.size + 1 >= text.size || text_ends_with_any_case(module, "operator") ||
                   memmem(module.data, module.size, "::", 2) ||
                   memchr(module.data, '<', module.size) || (mark && strchr("= ", mark[1]));
    return (struct bytes){text.data, is_code ? 0 : module.size};
}

// Counted as the kernel's, a frame that has its name is kept under an interrupt.
static struct stack_frame read_name(struct stack_profile *profile, struct bytes text)
{
    struct stack_frame frame = {.kind = FRAME_FUNCTION, .is_kernel = true};
    if (bytes_equal(text, bytes_of("[unknown]")))
        return frame;
    struct bytes module = module_part(text);
    if (module.size == 0 && stack_label_is_marker(text)) {
        uint32_t marker = stack_label_frame(profile, text);
        return profile->frames.items[marker];
    }
    if (module.size > 0) {
        frame.module = stack_profile_module(
            profile, (struct stack_module){.name = stack_profile_text(profile, module)});
        text = from(text, module.size + 1);
        if (bytes_equal(text, bytes_of("?")))
            return frame;
    }
    frame.kind = drop_suffix(&text, " [inlined]") ? FRAME_INLINED : FRAME_FUNCTION;
    frame.text = stack_profile_text(profile, text);
    return frame;
}

static struct label read_label(struct stack_parser *parser, struct bytes text)
{
    struct stack_profile *profile = parser->profile;
    struct label label = {0};
    if (!read_address(parser, text, &label) && !read_function(parser, text, &label)) {
        label.frame = read_name(profile, text);
        label.process = read_process(profile, text);
    }
    return label;
}

// Fills the parser's stack with labels. Returns how many of them need a build.
static size_t read_labels(struct stack_parser *parser, struct bytes frames)
{
    size_t needing_build = 0;
    parser->stack.count = 0;
    while (frames.size > 0) {
        struct bytes text = take_field(&frames, ';');
        uint32_t spelling = pool_intern(&parser->spellings, text);
        if (spelling == 0)
            continue;
        if (spelling > parser->labels.count)
            VECTOR_PUSH(&parser->labels, read_label(parser, text));
        VECTOR_PUSH(&parser->stack, spelling - 1);
        needing_build += parser->labels.items[spelling - 1].has_several_builds;
    }
    return needing_build;
}

static uint32_t frame_number(struct stack_parser *parser, struct label *label, uint32_t inner)
{
    bool is_return = label->frame.kind == FRAME_ADDRESS &&
                     stack_profile_is_return(parser->profile, label->frame.is_kernel, inner);
    if (label->numbers[is_return] == 0 || label->has_several_builds) {
        label->frame.is_return_address = is_return;
        label->numbers[is_return] = stack_profile_frame(parser->profile, label->frame);
    }
    return label->numbers[is_return];
}

static void add_stack(struct stack_parser *parser, struct bytes frames, uint64_t weight)
{
    struct stack_profile *profile = parser->profile;
    size_t builds_left = read_labels(parser, frames);
    bool is_clear = builds_left == 0 || builds_left == parser->next_builds.count;
    parser->unclear_stacks += !is_clear;

    // From the inside out, since a frame's meaning depends on the one that it called.
    for (size_t at = parser->stack.count; at-- > 0;) {
        struct label *label = &parser->labels.items[parser->stack.items[at]];
        if (label->has_several_builds)
            set_build(parser, label->module_name,
                      is_clear ? parser->next_builds.items[--builds_left] : 0, &label->frame);
        bool has_inner = at + 1 < parser->stack.count;
        parser->stack.items[at] =
            at == 0 && label->process
                ? label->process
                : frame_number(parser, label, has_inner ? parser->stack.items[at + 1] : 0);
    }
    uint32_t stack = 0;
    VECTOR_FOR (frame, &parser->stack)
        stack = stack_trie_child(&profile->trie, stack, *frame);
    stack_profile_add_weight(profile, stack, weight);
}

static bool ends_with_number(struct bytes frame)
{
    size_t start = frame.size;
    while (start > 0 && frame.data[start - 1] >= '0' && frame.data[start - 1] <= '9')
        start--;
    return start > 0 && start < frame.size && frame.data[start - 1] <= ' ';
}

// A name may end with a number, as in "run line 12", but then callers' names do too.
static void look_for_second_count(struct stack_parser *parser, struct bytes frames)
{
    while (frames.size > 0 && !parser->has_one_count) {
        bool is_last = !memchr(frames.data, ';', frames.size);
        bool has_number = ends_with_number(take_field(&frames, ';'));
        parser->has_one_count = has_number != is_last;
        parser->has_two_counts |= has_number;
    }
}

enum status stack_parser_finish(const struct stack_parser *parser, struct error *err)
{
    if (parser->has_two_counts && !parser->has_one_count)
        return FAIL(err, STATUS_UNSUPPORTED,
                    "every line ends with two numbers, as in a differential file; give one of the "
                    "profiles that it compares, or put ';' after a name that ends with a number");
    return STATUS_OK;
}

static enum status read_stack(struct stack_parser *parser, struct bytes line, struct error *err)
{
    size_t start = line.size;
    while (start > 0 && line.data[start - 1] != ' ' && line.data[start - 1] != '\t')
        start--;
    uint64_t weight;
    if (start == 0 || line.data[0] == ';' || !text_parse_decimal(from(line, start), &weight))
        return FAIL(err, STATUS_MALFORMED,
                    "expected frames joined by ';', a space and a whole count, not '%.*s'",
                    (int)MIN(line.size, QUOTED_SIZE), line.data);
    if (__builtin_add_overflow(parser->total_weight, weight, &parser->total_weight))
        return FAIL(err, STATUS_OVER_LIMIT, "the counts add up to more than 64 bits hold");
    parser->has_stacks = true;
    look_for_second_count(parser, (struct bytes){line.data, start});
    if (weight > 0)
        add_stack(parser, (struct bytes){line.data, start}, weight);
    return STATUS_OK;
}

static void read_builds(struct stack_parser *parser, struct bytes list)
{
    while (list.size > 0) {
        uint64_t nth;
        VECTOR_PUSH(&parser->next_builds,
                    text_parse_decimal(take_field(&list, ','), &nth) ? nth : 0);
    }
}

enum status stack_parser_add_line(struct stack_parser *parser, struct bytes line, struct error *err)
{
    line = text_trim(line);
    if (line.size == 0)
        return STATUS_OK;
    enum status status = line.data[0] == '#' ? STATUS_OK : read_stack(parser, line, err);
    parser->next_builds.count = 0;
    if (bytes_start_with(line, bytes_of(MODULE_PREFIX)))
        read_module(parser, from(line, strlen(MODULE_PREFIX)));
    else if (bytes_start_with(line, bytes_of(BUILDS_PREFIX)))
        read_builds(parser, from(line, strlen(BUILDS_PREFIX)));
    return status;
}
