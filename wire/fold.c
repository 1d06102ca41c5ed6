#include "wire/fold.h"

#include "wire/fields.h"

#define MAGIC "SYMF"

enum {
    FLAG_INLINES = 1,
    FLAG_LINES = 2,
    FLAG_KEEP_OFFSETS = 4,
};

static enum status check_counts(const struct wire_fold *fold, struct error *err)
{
    if (MAX(fold->frame_count, fold->stack_count) > WIRE_ADDRESS_LIMIT)
        return FAIL(err, STATUS_OVER_LIMIT, "the batch has more than %zu frames or stacks",
                    WIRE_ADDRESS_LIMIT);
    uint64_t frames = 0;
    for (size_t i = 0; i < fold->stack_count; i++)
        frames += MIN(fold->stacks[i].depth, UINT32_MAX);
    if (frames != fold->frame_count)
        return FAIL(err, STATUS_MALFORMED, "the stacks' depths do not add up to the %zu frames",
                    fold->frame_count);
    for (size_t i = 0; i < fold->request.module_count; i++) {
        if (fold->request.modules[i].address_count > 0)
            return FAIL(err, STATUS_MALFORMED, "modules[%zu]: only stacks can have addresses", i);
    }
    return STATUS_OK;
}

enum status wire_fold_decode(struct bytes body, struct arena *arena, struct error *err,
                             struct wire_fold *fold)
{
    struct cursor in = cursor_over(body);
    TRY(wire_take_header(&in, MAGIC, err));
    uint32_t flags = cursor_u32(&in);
    fold->inlines = flags & FLAG_INLINES;
    fold->lines = flags & FLAG_LINES;
    fold->keep_offsets = flags & FLAG_KEEP_OFFSETS;
    struct bytes request;
    request.data = wire_take_array(&in, 1, &request.size);
    size_t module_count;
    fold->is_kernel = wire_take_array(&in, 1, &module_count);
    fold->label_count = wire_take_count(&in, 1);
    if (fold->label_count > WIRE_ADDRESS_LIMIT)
        return FAIL(err, STATUS_OVER_LIMIT, "the batch has more than %zu labels",
                    WIRE_ADDRESS_LIMIT);
    fold->labels = ARENA_ARRAY(arena, const char *, fold->label_count);
    for (size_t i = 0; i < fold->label_count; i++)
        fold->labels[i] = wire_take_text(&in);
    fold->stacks = wire_take_array(&in, sizeof(*fold->stacks), &fold->stack_count);
    fold->frames = wire_take_array(&in, sizeof(*fold->frames), &fold->frame_count);
    TRY(wire_take_end(&in, err));
    TRY(wire_request_decode(request, arena, err, &fold->request));
    if (module_count != fold->request.module_count)
        return FAIL(err, STATUS_MALFORMED, "each module needs one kernel flag");
    fold->request.is_announcement = false;
    return check_counts(fold, err);
}

void wire_folded_deinit(struct wire_folded *folded)
{
    VECTOR_FREE(&folded->labels);
    VECTOR_FREE(&folded->stacks);
    VECTOR_FREE(&folded->frames);
}

void wire_folded_add(struct buffer *out, const struct wire_folded *folded)
{
    buffer_add_u32(out, (uint32_t)folded->labels.count);
    VECTOR_FOR (label, &folded->labels)
        wire_add_text(out, *label);
    wire_add_array(out, folded->stacks.items, folded->stacks.count, sizeof(struct wire_stack));
    wire_add_array(out, folded->frames.items, folded->frames.count, sizeof(uint32_t));
}
