// Where a command's report goes: standard output, and files that appear whole or not at all.
#pragma once

#include "cli/options.h"
#include "report/format.h"

struct output {
    const char *path; // NULL for standard output.
    const struct report_format *format;
};

/** A zeroed one is empty. */
struct outputs {
    VECTOR(struct output) list;
    const struct report_format *format; // From --format.
};

cli_setter outputs_set_format, outputs_add_path; // struct outputs

void outputs_deinit(struct outputs *outputs);

/** Settles each output's format, and checks that it can be written and is none of `inputs`. */
MUST_USE enum status outputs_prepare(struct outputs *outputs, const char *default_format,
                                     struct cli_operands inputs, struct error *err);

bool outputs_have_tables(const struct outputs *outputs);
bool outputs_have_frames(const struct outputs *outputs);
bool outputs_have_stacks(const struct outputs *outputs);
bool outputs_have_whole_lists(const struct outputs *outputs);

MUST_USE enum status outputs_write(const struct outputs *outputs, const struct report *report,
                                   struct error *err);

/** Refuses a path that cannot be written, or that is one of the inputs. */
MUST_USE enum status outputs_check_writable(const char *path, struct cli_operands inputs,
                                            struct error *err);
