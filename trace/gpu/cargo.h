// What queue packets carry: paging operations, and references to allocations. Both are logged
// against a DMA buffer, and belong to the next packet that is queued with that buffer.
//
// Feed the events in time order. An operation's number is one more than its row, and 0 is none.
#pragma once

#include "base/map.h"
#include "base/spill.h"

enum gpu_operation_kind {
    GPU_PAGE_IN,  // From system memory to the GPU's.
    GPU_PAGE_OUT, // The other way.
    GPU_PAGE_MOVE,
    GPU_PAGE_FILL,
    GPU_PAGE_MAP, // Into an aperture. Nothing is copied.
    GPU_PAGE_UNMAP,
    GPU_PAGE_DISCARD, // These two have no bytes.
    GPU_PAGE_TABLE,
    GPU_OPERATION_KIND_COUNT,
};

struct gpu_operation {
    uint64_t bytes;
    uint32_t allocation;
    uint32_t earlier; // In the same packet.
    uint32_t segment; // Its id: where the bytes go or, if they leave, where they were.
    enum gpu_operation_kind kind;
};

struct gpu_reference {
    uint32_t allocation;
    bool is_written;
};

struct gpu_load {
    uint64_t first_reference; // A row.
    uint32_t reference_count;
    uint32_t last_operation;
    uint32_t queue_packet;
};

struct gpu_cargo {
    struct spill operations, references;
    struct spill drafts;        // Of gpu_load, one for each DMA buffer.
    struct spill loads;         // Of gpu_load, in the order of their packets.
    struct map draft_of_buffer; // One more than its row.
};

void gpu_cargo_init(struct gpu_cargo *cargo);
void gpu_cargo_deinit(struct gpu_cargo *cargo);
MUST_USE enum status gpu_cargo_check(const struct gpu_cargo *cargo, struct error *err);

void gpu_cargo_add_operation(struct gpu_cargo *cargo, uint64_t buffer,
                             struct gpu_operation operation);

/** Gives the buffer the last `count` rows of `references`. */
void gpu_cargo_claim_references(struct gpu_cargo *cargo, uint64_t buffer, uint32_t count);

void gpu_cargo_see_packet(struct gpu_cargo *cargo, uint32_t queue_packet, uint64_t buffer);

/** Zeroed if the trace records nothing that the packet carried. */
struct gpu_load gpu_load_of(struct gpu_cargo *cargo, uint32_t queue_packet);

static inline struct gpu_operation gpu_operation(struct gpu_cargo *cargo, uint32_t number)
{
    return *(const struct gpu_operation *)spill_read(&cargo->operations, number - 1);
}

static inline struct gpu_reference gpu_reference(struct gpu_cargo *cargo, uint64_t row)
{
    return *(const struct gpu_reference *)spill_read(&cargo->references, row);
}
