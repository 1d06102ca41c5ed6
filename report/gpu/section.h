// The parts of the report on the GPU share one JSON object, "gpu". Each part's write_json writes
// members of it, and is called only if some event of the graphics kernel was recorded.
#pragma once

#include "report/sections.h"

extern const struct report_section report_gpu_section;

extern const struct report_section report_hitches_part;

extern const struct report_section report_gpu_frames_part;

extern const struct report_section report_gpu_queues_part;

extern const struct report_section report_gpu_memory_part;
extern const struct report_section report_gpu_paging_part;

extern const struct report_section report_gpu_calls_part;
