// A profile: weighted stacks, with the frames and modules that they refer to. The frames of a
// recorded profile are addresses; folding it gives a second profile whose frames are functions.
#pragma once

#include "base/buffer.h"
#include "base/pool.h"
#include "stacks/trie.h"

#define STACK_UNKNOWN_PID UINT32_MAX

enum stack_frame_kind {
    FRAME_PROCESS,   // `text` is its name and `number` its id.
    FRAME_MARKER,    // `text` says something about the stack, such as "[truncated]".
    FRAME_INTERRUPT, // A marker under which user-mode frames are only what was interrupted.
    FRAME_ADDRESS,   // `number` is an offset in `module`, or a plain address where that is 0.
    FRAME_FUNCTION,  // `text` names a function of `module`; 0 if the name is not known.
    FRAME_INLINED,   // The same, for a call that the compiler inlined into the frame before.
};

struct stack_frame {
    uint64_t number;
    uint32_t module, text;
    uint8_t kind;
    bool is_kernel;
    bool is_return_address; // It follows a call, which may be the last thing in its function.
};

/** One build of a module. The fields are ids in the profile's text; unknown ones are 0. */
struct stack_module {
    uint32_t name, debug_file, debug_id, code_id;
};

/** Whether there is anything to look its symbols up by. */
static inline bool stack_module_has_key(const struct stack_module *module)
{
    return module->debug_id != 0 || module->code_id != 0;
}

/** Of the stacks that end at each node; zero past its end. */
typedef VECTOR(uint64_t) stack_weights;

static inline void stack_weights_add(stack_weights *weights, uint32_t stack, uint64_t weight)
{
    if (stack >= weights->count)
        VECTOR_PAD_TO(weights, (size_t)stack + 1024);
    weights->items[stack] += weight;
}

struct stack_profile {
    struct pool text;                    // Clean, as by text_add_clean().
    VECTOR(struct stack_module) modules; // Module 0 stands for "outside any module".
    VECTOR(struct stack_frame) frames;   // Frame 0 is not used.
    struct stack_trie trie;              // A node's frame is a number in `frames`.
    stack_weights weights;

    // If it has spare stacks, only those with a weight and those that are kept get names.
    bool has_spare_stacks;
    VECTOR(bool) is_kept; // For each node; false past its end.

    struct map module_numbers, frame_numbers, name_spellings;
    struct buffer scratch;
};

void stack_profile_init(struct stack_profile *profile);
void stack_profile_deinit(struct stack_profile *profile);

/** These return the number of the thing, which is added if it is new. */
uint32_t stack_profile_text(struct stack_profile *profile, struct bytes text);
uint32_t stack_profile_module(struct stack_profile *profile, struct stack_module module);
uint32_t stack_profile_frame(struct stack_profile *profile, struct stack_frame frame);

/** Starts loading what stack_profile_frame() will need for this frame. */
void stack_profile_expect_frame(const struct stack_profile *profile, struct stack_frame frame);

/** As stack_profile_text(), but names that differ only in case all get the first spelling. */
uint32_t stack_profile_file_name(struct stack_profile *profile, struct bytes name);

static inline void stack_profile_add_weight(struct stack_profile *profile, uint32_t stack,
                                            uint64_t weight)
{
    stack_weights_add(&profile->weights, stack, weight);
}

/** Has a stack named although it has no weight. Returns it. */
static inline uint32_t stack_profile_keep(struct stack_profile *profile, uint32_t stack)
{
    if (stack >= profile->is_kept.count)
        VECTOR_PAD_TO(&profile->is_kept, (size_t)stack + 1024);
    profile->is_kept.items[stack] = true;
    return stack;
}

/** The same stacks with other weights. It borrows both, and is only to be read. */
static inline struct stack_profile stack_profile_reweighed(const struct stack_profile *profile,
                                                           const stack_weights *weights)
{
    struct stack_profile view = *profile;
    view.weights = *weights;
    return view;
}

static inline uint64_t stack_profile_weight(const struct stack_profile *profile, uint32_t stack)
{
    return stack < profile->weights.count ? profile->weights.items[stack] : 0;
}

static inline const char *stack_profile_text_or_null(const struct stack_profile *profile,
                                                     uint32_t text)
{
    return text ? pool_text(&profile->text, text) : NULL;
}

/** The innermost frame of a stack. */
static inline const struct stack_frame *stack_profile_leaf(const struct stack_profile *profile,
                                                           uint32_t stack)
{
    return &profile->frames.items[profile->trie.nodes.items[stack].frame];
}

/** The part of a recorded stack that ends with the program's call into the system, if it has one.
 */
uint32_t stack_profile_caller(const struct stack_profile *profile, uint32_t stack);

static inline bool stack_frame_is_code(const struct stack_frame *frame)
{
    return frame->kind == FRAME_ADDRESS || frame->kind == FRAME_FUNCTION ||
           frame->kind == FRAME_INLINED;
}

static inline bool stack_frame_is_named(const struct stack_frame *frame)
{
    return stack_frame_is_code(frame) && frame->text != 0;
}

static inline bool stack_frame_is_idle_process(const struct stack_frame *frame)
{
    return frame->kind == FRAME_PROCESS && frame->number == 0;
}

/**
 * Whether an address is a return address, given the frame inside it, or 0 for none. The innermost
 * frame of the user half, as of the whole, is where the thread stopped.
 */
static inline bool stack_profile_is_return(const struct stack_profile *profile, bool is_kernel,
                                           uint32_t inner)
{
    return inner != 0 && (is_kernel || !profile->frames.items[inner].is_kernel);
}

/** Where in its source a named frame is. Both are 0 unless lines were asked for and are known. */
struct stack_position {
    uint32_t file, line; // The file is in the profile's text.
};

/** A named frame keeps its position in `number`. */
static inline struct stack_position stack_frame_position(const struct stack_frame *frame)
{
    uint64_t number = stack_frame_is_named(frame) ? frame->number : 0;
    return (struct stack_position){(uint32_t)(number >> 32), (uint32_t)number};
}

/** Whether each node is part of a stack that is kept or, if asked, has a weight. The caller frees
 * it. */
bool *stack_profile_find_kept(const struct stack_profile *profile, bool or_weighed);

/** Whether any module says which symbol file it needs. */
bool stack_profile_has_identities(const struct stack_profile *profile);

/** "[unknown]" for module 0. */
const char *stack_module_name(const struct stack_profile *profile, uint32_t module);

/** Appends what users see: "game.exe (100)", "game.exe!update", "game.exe+0x1f0" and so on. */
void stack_frame_add_label(const struct stack_profile *profile, const struct stack_frame *frame,
                           struct buffer *out);
void stack_add_process_label(struct bytes name, uint64_t pid, struct buffer *out);
