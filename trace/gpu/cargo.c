#include "trace/gpu/cargo.h"

#include "base/search.h"

#define PAGE_SHIFT 10
#define RESIDENT_PAGES 128

void gpu_cargo_init(struct gpu_cargo *cargo)
{
    *cargo = (struct gpu_cargo){0};
    spill_init(&cargo->operations, sizeof(struct gpu_operation), PAGE_SHIFT, RESIDENT_PAGES);
    spill_init(&cargo->references, sizeof(struct gpu_reference), PAGE_SHIFT, RESIDENT_PAGES);
    spill_init(&cargo->drafts, sizeof(struct gpu_load), PAGE_SHIFT, RESIDENT_PAGES);
    spill_init(&cargo->loads, sizeof(struct gpu_load), PAGE_SHIFT, RESIDENT_PAGES);
}

void gpu_cargo_deinit(struct gpu_cargo *cargo)
{
    spill_deinit(&cargo->operations);
    spill_deinit(&cargo->references);
    spill_deinit(&cargo->drafts);
    spill_deinit(&cargo->loads);
    map_deinit(&cargo->draft_of_buffer);
}

enum status gpu_cargo_check(const struct gpu_cargo *cargo, struct error *err)
{
    TRY(spill_check(&cargo->operations, err));
    TRY(spill_check(&cargo->references, err));
    TRY(spill_check(&cargo->drafts, err));
    return spill_check(&cargo->loads, err);
}

static struct gpu_load *draft_for(struct gpu_cargo *cargo, uint64_t buffer)
{
    uint32_t place =
        map_get_or_put(&cargo->draft_of_buffer, buffer, (uint32_t)cargo->drafts.count + 1);
    if (place > cargo->drafts.count)
        *(struct gpu_load *)spill_append(&cargo->drafts) = (struct gpu_load){0};
    return spill_change(&cargo->drafts, place - 1);
}

void gpu_cargo_add_operation(struct gpu_cargo *cargo, uint64_t buffer,
                             struct gpu_operation operation)
{
    struct gpu_load *draft = draft_for(cargo, buffer);
    operation.earlier = draft->last_operation;
    *(struct gpu_operation *)spill_append(&cargo->operations) = operation;
    draft->last_operation = (uint32_t)cargo->operations.count;
}

void gpu_cargo_claim_references(struct gpu_cargo *cargo, uint64_t buffer, uint32_t count)
{
    struct gpu_load *draft = draft_for(cargo, buffer);
    draft->first_reference = cargo->references.count - count;
    draft->reference_count = count;
}

void gpu_cargo_see_packet(struct gpu_cargo *cargo, uint32_t queue_packet, uint64_t buffer)
{
    if (buffer == 0 || map_get(&cargo->draft_of_buffer, buffer) == 0)
        return;
    struct gpu_load *draft = draft_for(cargo, buffer);
    draft->queue_packet = queue_packet;
    if (draft->last_operation != 0 || draft->reference_count > 0)
        *(struct gpu_load *)spill_append(&cargo->loads) = *draft;
    *draft = (struct gpu_load){0};
}

static struct gpu_load load_at(struct gpu_cargo *cargo, uint64_t row)
{
    return *(const struct gpu_load *)spill_read(&cargo->loads, row);
}

struct gpu_load gpu_load_of(struct gpu_cargo *cargo, uint32_t queue_packet)
{
    size_t count = cargo->loads.count;
    size_t row = SEARCH_FIRST(i, count, load_at(cargo, i).queue_packet >= queue_packet);
    if (row == count || load_at(cargo, row).queue_packet != queue_packet)
        return (struct gpu_load){0};
    return load_at(cargo, row);
}
