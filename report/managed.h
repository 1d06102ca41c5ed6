// What the report says of code that was compiled as the program ran.
#pragma once

#include "report/report.h"

/**
 * Of the .NET processes whose methods no rundown lists, the one with most samples that pass through
 * code outside every image. It is 0 unless those are a real share of the samples.
 */
uint32_t report_process_without_rundown(const struct report *report);
