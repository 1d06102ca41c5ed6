// What the text and JSON reports on GPU memory and paging share.
#pragma once

#include "report/gpu/queues.h"

#include <inttypes.h>

void gpu_memory_write_text(const struct report *report, struct report_sink *sink);

/** Reading its tables changes only which of their pages are in memory. */
static inline struct gpu_memory *gpu_memory_of(const struct report *report)
{
    return &report->analyses->common.trace->gpu_memory;
}

bool gpu_memory_is_recorded(const struct report *report);
bool gpu_memory_lacks_events(const struct report *report);

/** The gauges of segments, by adapter and id. */
void gpu_list_segments(const struct report *report, gpu_number_list *gauges);

/** The processes that the filter takes and of which anything is known, the heaviest first. */
void gpu_list_owners(const struct report *report, gpu_number_list *processes);

void gpu_json_if(struct json_writer *json, const char *key, bool is_known, uint64_t count);

/** These two write members of an open object. */
void gpu_json_allocation(const struct report *report, struct json_writer *json,
                         const struct gpu_allocation *allocation);
void gpu_json_packet(const struct report *report, struct json_writer *json, uint32_t node_number,
                     struct span span);

/** NULL if it is not known. */
const char *gpu_memory_group_name(enum gpu_memory_group group);
