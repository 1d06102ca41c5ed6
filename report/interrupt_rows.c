#include "report/interrupt_rows.h"

#include "report/page.h"

#define MOST_DRIVERS_BEHIND 2

static int most_time_first(const void *left_item, const void *right_item)
{
    const struct interrupt_row *left = left_item, *right = right_item;
    return COMPARE(right->sum->total, left->sum->total) ?: COMPARE(left->sum, right->sum);
}

void interrupt_rows_of_drivers(const struct report *report, interrupt_rows *rows)
{
    VECTOR_FOR (driver, &report->analyses->interrupts.drivers) {
        if (interrupt_sum_count(&driver->sum) > 0)
            VECTOR_PUSH(rows, (struct interrupt_row){driver, NULL, &driver->sum});
    }
    VECTOR_SORT(rows, most_time_first);
}

void interrupt_rows_of_routines(const struct report *report, interrupt_rows *rows)
{
    const struct interrupt_times *times = &report->analyses->interrupts;
    VECTOR_FOR (routine, &times->routines) {
        if (interrupt_sum_count(&routine->sum) > 0)
            VECTOR_PUSH(rows, (struct interrupt_row){&times->drivers.items[routine->driver],
                                                     routine, &routine->sum});
    }
    VECTOR_SORT(rows, most_time_first);
}

bool interrupt_is_profiling(const struct report *report, const struct interrupt_routine *routine)
{
    if (!routine->is_in_core || routine->is_dpc || routine->code == 0)
        return false;
    const char *name = label_function_name(report, routine->code) ?: "";
    return interrupt_routine_takes_samples(routine) || strstr(name, "ProfileInterrupt") ||
           strstr(name, "PerfInterrupt");
}

struct label interrupt_routine_label(const struct report *report,
                                     const struct interrupt_routine *routine)
{
    return routine->code ? label_of_code(report, routine->code)
                         : (struct label){"[other routines]"};
}

struct label interrupt_behind_label(const struct report *report,
                                    const struct interrupt_routine *routine)
{
    struct buffer text = {0};
    for (size_t i = 0; i < MIN(routine->behind.count, MOST_DRIVERS_BEHIND); i++) {
        const struct driver_behind *driver = &routine->behind.items[i];
        bool by_calls = driver->framework_calls > 0;
        buffer_printf(&text, "%s%s (%s of %s)", i > 0 ? " and " : "",
                      stack_module_name(report->recorded, driver->module),
                      page_count(by_calls ? driver->framework_calls : driver->samples).text,
                      by_calls ? page_things(interrupt_sum_count(&routine->sum), "run").text
                               : page_things(routine->samples, "sample").text);
    }
    return label_from(&text);
}
