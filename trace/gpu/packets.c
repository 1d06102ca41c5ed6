#include "trace/gpu/packets.h"

// About 13 MiB of each kind of packet stay in memory.
#define PAGE_SHIFT 12
#define PAGES 64

void gpu_packets_init(struct gpu_packets *packets)
{
    *packets = (struct gpu_packets){0};
    spill_init(&packets->queued, sizeof(struct gpu_queue_packet), PAGE_SHIFT, PAGES);
    spill_init(&packets->dma, sizeof(struct gpu_dma_packet), PAGE_SHIFT, PAGES);
    spill_init(&packets->completions, sizeof(uint32_t), PAGE_SHIFT + 2, PAGES);
}

void gpu_packets_deinit(struct gpu_packets *packets)
{
    spill_deinit(&packets->queued);
    spill_deinit(&packets->dma);
    spill_deinit(&packets->completions);
}

enum status gpu_packets_check(const struct gpu_packets *packets, struct error *err)
{
    TRY(spill_check(&packets->queued, err));
    TRY(spill_check(&packets->dma, err));
    return spill_check(&packets->completions, err);
}
