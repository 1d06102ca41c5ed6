#include "report/sections.h"

const struct report_section *const report_sections[] = {
    &report_coverage_section,

    &report_cpu_section,
    &report_managed_section,

    &report_threads_section,

    &report_waits_section,

    &report_interrupts_section,

    &report_io_section,

    NULL,
};
