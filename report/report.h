// All that a writer needs to report a trace. It borrows everything.
#pragma once

#include "index/outcome.h"
#include "stacks/outline.h"
#include "trace/analyses.h"

/** What became of the symbols of one build of a module. */
struct module_symbols {
    uint32_t module; // In the recorded profile.
    enum symbol_status status;
    const char *detail;       // Why they were not found, or which files were passed over.
    const char *inferred_key; // The NAME/ID of the PDB that its image named, or NULL.
    struct stack_sum all;     // The samples with a frame in it,
    struct stack_sum shown;   // and those of them that the text and stacks show.
    bool is_kept;             // It has a frame that an analysis shows.
};

typedef VECTOR(struct module_symbols) symbol_list;

static inline bool module_symbols_are_shown(const struct module_symbols *entry)
{
    return entry->shown.total > 0 || entry->is_kept;
}

static inline bool module_symbols_are_missed(const struct module_symbols *entry)
{
    return entry->status != SYMBOLS_FOUND && module_symbols_are_shown(entry);
}

struct report {
    const struct trace_input *input;
    const struct trace *trace;
    const struct analyses *analyses;
    const struct trace_filter *filter;
    const struct cpu_facts *cpu;
    const struct stack_profile *recorded;
    const struct stack_profile *named;   // These three are missing for stacks of addresses alone.
    const uint32_t *named_stacks;        // What each recorded stack became.
    const struct stack_outline *outline; // Of the named samples. Only text and JSON need it.
    enum trace_view view;
    const symbol_list *symbols;
    const char *const *source_notes; // Sentences up to a NULL; or NULL.
    bool only_moment;
    bool only_frames; // No stack is written.
    bool with_idle;
    bool addresses; // Nothing was resolved.
    bool has_symbol_path, offline;
};

/** The samples that the text and stacks show. */
static inline uint64_t report_shown_samples(const struct report *report)
{
    return report->cpu->samples - (report->with_idle ? 0 : report->cpu->idle);
}

static inline uint32_t report_named_stack(const struct report *report, uint32_t recorded)
{
    return report->named_stacks[recorded];
}
