// The ranked tables that the text and JSON reports share.
#pragma once

#include "report/report.h"

enum report_ranking {
    RANK_BY_SELF,
    RANK_BY_TOTAL,
};

/** Appends a row for each process, module or function of the folded profile. */
void report_table(const struct report *report, enum stack_grouping grouping, bool with_idle,
                  stack_sums *rows);

/** The weights of kept stacks, on those that they became. The caller frees the result. */
stack_weights report_name_weights(const struct report *report, const stack_weights *recorded);

/** Puts the heaviest `top` rows first, in order. */
void report_rank(stack_sums *rows, enum report_ranking ranking, size_t top);

/** The shown samples whose innermost frame has a name. */
uint64_t report_named_samples(const struct report *report);

/** Those whose innermost frame is outside every module. */
uint64_t report_homeless_samples(const struct report *report);

/** Lists the modules that have frames, heaviest first. The caller fills in their status. */
void report_list_modules(const struct stack_profile *recorded, bool with_idle,
                         symbol_list *symbols);
