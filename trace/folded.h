// Reads files of folded stacks, whichever tool wrote them.
#pragma once

#include "trace/input.h"
#include "trace/trace.h"

/** Adds the stacks to `profile`, and tells `facts` what there is to know. `observer` may be NULL.
 */
MUST_USE enum status folded_read(const struct trace_file *file,
                                 const struct trace_observer *observer, struct error *err,
                                 struct stack_profile *profile, struct trace_facts *facts);
