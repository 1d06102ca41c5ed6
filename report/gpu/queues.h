// What the text, JSON and findings on the GPU's queues share.
#pragma once

#include "report/gpu/section.h"
#include "report/labels.h"

#define GPU_CAPTURE_HINT                                                                           \
    "To name every context, record with 'wpr -start GPU', or run 'xperf -capturestate SESSION "    \
    "Microsoft-Windows-DxgKrnl' before you stop the trace."

typedef VECTOR(uint32_t) gpu_number_list;

/** The nodes that have something to show, by adapter and ordinal. The unknown one is last. */
void gpu_list_nodes(const struct report *report, gpu_number_list *nodes);

/** "node 0 (3D)", or "node 0 (3D) of GPU 1" on a machine with several. */
struct label label_of_gpu_node(const struct report *report, uint32_t number);

/** As label_of_process(), or "unknown owner". */
struct label label_of_gpu_owner(const struct report *report, uint32_t process);

/** Whether its name or, failing that, its frames show it to be the desktop compositor. */
bool gpu_owner_is_compositor(const struct report *report, uint32_t process);

/** Whether the node may have been busy for longer than the trace shows. */
bool gpu_node_is_incomplete(const struct report *report, const struct gpu_node_load *node);

/** Whether some work has no known node or owner. */
bool gpu_needs_rundown(const struct report *report);

void gpu_queues_find(const struct report *report, struct findings *findings);
void gpu_queues_write_text(const struct report *report, struct report_sink *sink);
void gpu_queues_write_json(const struct report *report, struct json_writer *json,
                           struct report_sink *sink);
