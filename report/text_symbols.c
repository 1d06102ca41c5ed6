// The text report's list of missing symbols, with why and what to do.
#include "report/page.h"
#include "report/text_sections.h"

#define MODULES_IN_FULL 10
#define NAMES_PER_STATUS 8

// NULL where the advice is the same as for Windows.
static const char *linux_advice(enum symbol_status status)
{
    static const char *const sentences[SYMBOL_STATUS_COUNT] = {
        [SYMBOLS_NOT_FOUND] = "Install the module's debug package, set DEBUGINFOD_URLS, or unpack "
                              "in ~/.debug what 'perf archive' packs on the recording machine.",
        [SYMBOLS_MALFORMED] = "Replace the damaged file at its source, then use --refresh.",
        [SYMBOLS_MISMATCHED] = "The file has been rebuilt since. Give 'symd add' the very build "
                               "that was recorded, or its debug file.",
        [SYMBOLS_UNSUPPORTED] = "Run 'perf script' on the recording machine, and translate that.",
        [SYMBOLS_NO_IDENTITY] = "Record with 'perf record --buildid-mmap'. For the kernel, record "
                                "as a user who can see the addresses in /proc/kallsyms.",
    };
    return sentences[status];
}

static const char *advice(const struct report *report, enum symbol_status status)
{
    static const char *const sentences[SYMBOL_STATUS_COUNT] = {
        [SYMBOLS_PENDING] = "Run the command again, as the work goes on in the background, or "
                            "give it a longer --deadline.",
        [SYMBOLS_NOT_FOUND] = "Add the server or folder that has the PDB to the symbol path. If it "
                              "has only just been published, use --refresh.",
        [SYMBOLS_DENIED] = "Check the login for that server, and for your proxy.",
        [SYMBOLS_UNREACHABLE] = "Check the address in the symbol path, your network and your proxy "
                                "with 'symd doctor', then run the command again.",
        [SYMBOLS_MALFORMED] = "Replace the damaged PDB at its source, then use --refresh.",
        [SYMBOLS_MISMATCHED] = "Add the PDB of the very build that was traced to the symbol path.",
        [SYMBOLS_UNSUPPORTED] = "Supply a native Windows PDB, if the module has one.",
        [SYMBOLS_OVER_LIMIT] =
            "Raise the limit in your configuration, run 'symd stop', then use --refresh.",
        [SYMBOLS_NO_IDENTITY] = "Merge the trace ('xperf -merge') on the machine that recorded it, "
                                "while the module is on its disk, or put the very image that was "
                                "traced on the symbol path.",
    };
    if (status == SYMBOLS_NOT_FOUND && report->offline)
        return "Run the command once without --offline, where the servers can be reached.";
    if (report->trace->facts.platform == PLATFORM_LINUX && linux_advice(status))
        return linux_advice(status);
    if (status == SYMBOLS_NOT_FOUND && !report->has_symbol_path)
        return "No symbol path is set. Set _NT_SYMBOL_PATH, or give --symbol-path; for Windows "
               "itself use srv*https://msdl.microsoft.com/download/symbols";
    return sentences[status];
}

static void write_module(const struct report *report, const struct module_symbols *entry,
                         struct report_sink *sink)
{
    const struct stack_profile *profile = report->recorded;
    const struct stack_module *module = &profile->modules.items[entry->module];
    AUTO_FREE char *counts = report->only_moment
                                 ? memory_copy_text("  ")
                                 : memory_printf(" %9s %9s  ", page_count(entry->shown.total).text,
                                                 page_count(entry->shown.self).text);
    AUTO_FREE char *title = memory_printf("%s: %s", stack_module_name(profile, entry->module),
                                          symbol_status_name(entry->status));
    page_line(sink, counts, title);
    const char *indent = "      ";
    if (module->debug_id != 0)
        page_paragraph(sink, indent, "%s/%s", pool_text(&profile->text, module->debug_file),
                       pool_text(&profile->text, module->debug_id));
    else if (entry->inferred_key)
        page_paragraph(sink, indent, "%s, inferred from its image", entry->inferred_key);
    page_paragraph(sink, indent, "%s", entry->detail);
}

static void write_others(const struct report *report, const bool *is_written,
                         enum symbol_status status, struct report_sink *sink)
{
    SCOPED(buffer_deinit) struct buffer names = {0};
    size_t count = 0;
    for (size_t i = 0; i < report->symbols->count; i++) {
        const struct module_symbols *entry = &report->symbols->items[i];
        if (!is_written[i] && module_symbols_are_missed(entry) && entry->status == status &&
            count++ < NAMES_PER_STATUS)
            buffer_printf(&names, "%s %s", names.size ? "," : "",
                          stack_module_name(report->recorded, entry->module));
    }
    if (count > 0)
        page_paragraph(sink, "  ", "and %zu more %s:%s%s", count, symbol_status_name(status),
                       buffer_text(&names), count > NAMES_PER_STATUS ? ", ..." : "");
}

static bool can_be_helped(const struct report *report, const struct module_symbols *entry)
{
    return stack_module_has_key(&report->recorded->modules.items[entry->module]) ||
           !trace_name_is_precompiled(bytes_of(stack_module_name(report->recorded, entry->module)));
}

static void write_advice(const struct report *report, struct report_sink *sink)
{
    bool is_needed[SYMBOL_STATUS_COUNT] = {0};
    VECTOR_FOR (entry, report->symbols)
        is_needed[entry->status] |=
            module_symbols_are_missed(entry) && can_be_helped(report, entry);
    size_t written = 0;
    for (enum symbol_status status = 0; status < SYMBOL_STATUS_COUNT; status++) {
        if (!is_needed[status])
            continue;
        if (written++ == 0)
            page_heading(sink, "What to do");
        AUTO_FREE char *lead = memory_printf("  %-13s", symbol_status_name(status));
        page_paragraph(sink, lead, "%s", advice(report, status));
    }
}

void report_text_symbols(const struct report *report, struct report_sink *sink)
{
    page_heading(sink, "Missing symbols");
    if (!report->only_moment)
        buffer_printf(&sink->pending, " %9s %9s\n", "Samples", "Self");
    AUTO_FREE bool *is_written = NEW_ARRAY(bool, report->symbols->count);
    bool occurs[SYMBOL_STATUS_COUNT] = {0};
    for (size_t i = 0, written = 0; i < report->symbols->count; i++) {
        const struct module_symbols *entry = &report->symbols->items[i];
        is_written[i] = module_symbols_are_missed(entry) &&
                        (written < MODULES_IN_FULL || !occurs[entry->status]);
        if (is_written[i]) {
            write_module(report, entry, sink);
            occurs[entry->status] = true;
            written++;
        }
    }
    for (enum symbol_status status = 0; status < SYMBOL_STATUS_COUNT; status++)
        write_others(report, is_written, status, sink);
    write_advice(report, sink);
}
