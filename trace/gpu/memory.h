// GPU memory: allocations, the segments that hold them, and how much is in use. Handles are reused,
// so each lifetime is an allocation of its own. Its number is one more than its row, and 0 is none.
//
// Feed the events in time order. An allocation is made by the first event that mentions it and may
// be described only later, so read sizes and owners after the whole trace.
#pragma once

#include "trace/gpu/cargo.h"
#include "trace/gpu/fences.h"
#include "trace/gpu/packets.h"

struct gpu_allocation {
    int64_t created, destroyed; // Either may be GPU_NO_TIME.
    uint64_t size;              // 0 if not known.
    uint32_t process, adapter;
    uint32_t same_as;   // For a stand-in for a device's handle: its allocation, or itself.
    uint32_t preferred; // A segment's id, or 0.
    uint32_t segment;   // The id of the last that held it, or 0.
    bool is_resident;   // In `segment`, where its size is counted if it has one.
    bool is_evicted;
};

/** D3DKMT_MEMORY_SEGMENT_GROUP, and one more. */
enum gpu_memory_group {
    GPU_MEMORY_LOCAL,
    GPU_MEMORY_NON_LOCAL,
    GPU_MEMORY_NON_BUDGET,
    GPU_MEMORY_UNKNOWN,
};

/** The bytes in use in a segment, or by a process in a group of segments. */
struct gpu_gauge {
    uint32_t adapter;
    uint32_t segment; // Its id; 0 for a process.
    uint32_t process;
    enum gpu_memory_group group;
    uint64_t size;    // Of the segment; 0 if not known.
    bool is_reported; // Windows gave its totals. Otherwise it sums the allocations seen there.
    uint64_t bytes, bytes_before; // Now, and before the last change.
    int64_t changed;
    uint64_t first_bytes; // Of a process, before its first change.
};

struct gpu_gauge_change {
    int64_t time;
    uint64_t bytes;
    uint32_t gauge;
    bool is_reported; // It counts only if its gauge says the same.
};

struct gpu_eviction {
    int64_t time;
    uint64_t use; // Of the segment, just before.
    uint32_t allocation;
    uint32_t gauge; // 0 if the segment is not known.
};

struct gpu_memory {
    struct spill allocations, changes, evictions;
    VECTOR(struct gpu_gauge) gauges; // Gauge 0 is not used.
    struct map allocation_of_handle, allocation_of_view, segment_gauges, process_gauges;
    bool has_allocation_events, has_rundown;
    struct gpu_cargo cargo;
    struct gpu_fences fences;
};

void gpu_memory_init(struct gpu_memory *memory);
void gpu_memory_deinit(struct gpu_memory *memory);
MUST_USE enum status gpu_memory_check(const struct gpu_memory *memory, struct error *err);

/** The allocation that now has a global handle, or a device's handle. 0 for a null one. */
uint32_t gpu_allocation_of(struct gpu_memory *memory, uint64_t handle);
uint32_t gpu_allocation_of_view(struct gpu_memory *memory, uint64_t view);

/** Of allocation 0, nothing is known. */
struct gpu_allocation gpu_allocation(struct gpu_memory *memory, uint32_t number);

/** `told` has the size, process, adapter and preferred segment, as far as the event gives them. */
void gpu_memory_describe(struct gpu_memory *memory, enum life_event event, int64_t time,
                         uint64_t handle, struct gpu_allocation told);
void gpu_memory_describe_view(struct gpu_memory *memory, enum life_event event, uint64_t view,
                              uint64_t handle);

/** A segment is given by its id. `adapter` is 0 if the event does not name it. */
void gpu_memory_place(struct gpu_memory *memory, int64_t time, uint32_t number, uint32_t adapter,
                      uint32_t segment);
void gpu_memory_evict(struct gpu_memory *memory, int64_t time, uint32_t number, uint32_t adapter,
                      uint32_t segment);
void gpu_memory_release(struct gpu_memory *memory, int64_t time, uint32_t number);

/** These give a gauge's number, and add it if it is new. */
uint32_t gpu_segment_gauge(struct gpu_memory *memory, uint32_t adapter, uint32_t segment);
uint32_t gpu_process_gauge(struct gpu_memory *memory, uint32_t adapter, uint32_t process,
                           enum gpu_memory_group group);

void gpu_memory_report(struct gpu_memory *memory, int64_t time, uint32_t gauge, uint64_t bytes);

/** Call it for each queue packet that may have a DMA buffer. */
void gpu_memory_see_packet(struct gpu_memory *memory, uint32_t number,
                           const struct gpu_queue_packet *packet);
