// Reads folded stacks, with or without the lines that identify their modules, into a profile.
// docs/translate.md has the format.
#pragma once

#include "base/error.h"
#include "stacks/profile.h"

struct stack_parser;

/** Borrows the profile. */
struct stack_parser *stack_parser_create(struct stack_profile *profile);
void stack_parser_destroy(struct stack_parser **parser);

MUST_USE enum status stack_parser_add_line(struct stack_parser *parser, struct bytes line,
                                           struct error *err);

/** After the last line. Fails if the lines have two counts each, which no one line can show. */
MUST_USE enum status stack_parser_finish(const struct stack_parser *parser, struct error *err);

/** How many stacks had a frame in a module of several builds, and did not say which. */
uint64_t stack_parser_unclear_stacks(const struct stack_parser *parser);
