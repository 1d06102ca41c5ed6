// The sections of the text report, after its opening lines.
#pragma once

#include "report/format.h"

report_writer report_text_cpu, report_text_symbols;
