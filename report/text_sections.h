// The sections of the text report, after its opening lines.
#pragma once

#include "report/format.h"

report_writer report_text_cpu, report_text_symbols, report_text_threads;
void report_text_coverage(const struct report *report, struct report_sink *sink);
void report_text_unrecorded(const struct report *report, struct report_sink *sink);
