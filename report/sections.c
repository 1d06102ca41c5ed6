#include "report/sections.h"

#include "report/gpu/section.h"

static const struct report_section *const whole_trace[] = {
    &report_coverage_section,

    &report_gpu_section,

    &report_cpu_section,
    &report_managed_section,

    &report_threads_section,

    &report_waits_section,

    &report_interrupts_section,

    &report_io_section,

    NULL,
};

const struct report_section *const *report_sections(const struct report *report)
{
    static const struct report_section *const one_moment[] = {&report_coverage_section,
                                                              &report_moment_section, NULL};
    return report->only_moment ? one_moment : whole_trace;
}
