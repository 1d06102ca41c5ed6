// Turns the recorded halves of stacks, which are plain addresses, into a profile's stacks of
// modules and offsets, as of a given process and moment.
#pragma once

#include "trace/trace.h"

struct stack_mapper;

/** Borrows both. It replays the trace's images, which must be ready for that. */
struct stack_mapper *stack_mapper_create(struct trace *trace, struct stack_profile *profile);
void stack_mapper_destroy(struct stack_mapper **mapper);

/**
 * Sets the process and moment for the calls below. Time must not go back. Whenever this returns
 * the same number, they give the same results.
 */
uint32_t stack_mapper_move_to(struct stack_mapper *mapper, uint32_t process, int64_t time);

/** `stack` with the frames of a half inside it. */
uint32_t stack_mapper_add_half(struct stack_mapper *mapper, uint32_t stack, uint32_t half,
                               bool is_kernel);

/** The same, and then `address` too unless the half ends there, as it nearly always does. */
uint32_t stack_mapper_add_sampled(struct stack_mapper *mapper, uint32_t stack, uint32_t half,
                                  uint64_t address, bool is_kernel);

/** Whether Windows ran out of room before it reached the start of the thread. */
bool stack_mapper_is_truncated(struct stack_mapper *mapper, struct sample_stack halves);
