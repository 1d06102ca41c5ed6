// Presents, flips and vsyncs, from the graphics kernel and from the DXGI and Direct3D 9 runtimes.
#include "trace/etl/dxg_kernel.h"

#define DXGI_PRESENT_TEST 1
#define D3D9_FORCE_IMMEDIATE 0x100
#define LONGEST_SYNC_INTERVAL 4
#define MMIO_FLIP_IMMEDIATE 2
#define FLIP_WAITS_FOR_VSYNC 5
#define FLIP_WAITS_FOR_HSYNC 15

enum token_model {
    MODEL_GDI = 1,
    MODEL_FLIP = 2,
    MODEL_BLIT = 3,
    MODEL_VISTA_BLIT = 4,
    MODEL_FLIP_MANAGER = 9,
};

static const struct etl_provider dxgi = {
    "DXGI", {0xca11c036, 0x0102, 0x4a2d, "\xa6\xad\xf0\x3c\xfe\xd5\xd3\xc9"}, .is_manifest = true};
static const struct etl_provider d3d9 = {
    "D3D9", {0x783aca0a, 0x790e, 0x4d7f, "\x84\x51\xaa\x85\x05\x11\xc6\xb9"}, .is_manifest = true};

// Windows 7 has a class for each.
static const struct etl_provider classic_blit = {
    "DxgKrnl Blit", .guid = {0x069f67f2, 0xc380, 0x4a65, "\x8a\x61\x07\x1c\xd4\xa8\x72\x75"}};
static const struct etl_provider classic_flip = {
    "DxgKrnl Flip", .guid = {0x22412531, 0x670b, 0x4cd3, "\x81\xd1\xe7\x09\xc1\x54\xae\x3d"}};
static const struct etl_provider classic_history = {
    "DxgKrnl PresentHistory",
    .guid = {0xc19f763a, 0xc0c1, 0x479d, "\x9f\x74\x22\xab\xfc\x3a\x5f\x0a"}};
static const struct etl_provider classic_vsync = {
    "DxgKrnl VSyncDPC", .guid = {0x5ccf1378, 0x6b2c, 0x4c0f, "\xbd\x56\x8e\xeb\x9e\x4c\x5c\x77"}};
static const struct etl_provider classic_mmio_flip = {
    "DxgKrnl MMIOFlip", .guid = {0x547820fe, 0x5666, 0x4b41, "\x93\xdc\x6c\xfd\x5d\xea\x28\xcc"}};

static bool is_classic(const struct etl_event *event)
{
    return !etl_kind_of(event)->provider->is_manifest;
}

static uint64_t read_handle(struct cursor *c, const struct etl_event *event)
{
    return cursor_pointer(c, etl_dxg_handle_size(event));
}

static int8_t read_sync_interval(struct cursor *c)
{
    uint32_t interval = cursor_u32(c);
    return (int8_t)(interval <= LONGEST_SYNC_INTERVAL ? (int)interval : -1);
}

// The sequence of its queue packet is the upper half of a flip's id.
static uint32_t read_flip_id(struct cursor *c)
{
    return (uint32_t)(cursor_u64(c) >> 32);
}

static void add(struct etl_decoder *decoder, const struct etl_event *event,
                struct present_step step)
{
    step.time = event->time;
    presents_add(&decoder->trace->presents, step, event->cpu, event->log);
}

static bool add_for_author(struct etl_decoder *decoder, const struct etl_event *event,
                           const struct cursor *c, struct present_step step)
{
    struct etl_author author = etl_author_of(event);
    if (c->overrun || author.tid == ETL_NO_ID)
        return false;
    struct tasks *tasks = &decoder->trace->tasks;
    uint32_t thread = tasks_thread(tasks, event->time, author.tid, event->cpu);
    step.thread = tasks_see_thread_in(tasks, event->time, thread, author.pid);
    add(decoder, event, step);
    return true;
}

// Returns 0 for an event that is damaged.
static uint32_t display_of(struct etl_decoder *decoder, const struct cursor *c, uint64_t adapter,
                           uint32_t source)
{
    struct trace *trace = decoder->trace;
    if (c->overrun || adapter == 0)
        return 0;
    return presents_display(&trace->presents, gpu_adapter_of(&trace->gpu_devices, adapter), source);
}

static bool decode_call(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    struct present_step step = {.type = STEP_CALL, .runtime = etl_kind_of(event)->variant};
    step.handle = read_handle(&c, event);
    uint32_t flags = cursor_u32(&c);
    if (step.runtime == RUNTIME_D3D9)
        step.sync_interval = flags & D3D9_FORCE_IMMEDIATE ? 0 : -1;
    else if (flags & DXGI_PRESENT_TEST)
        return true;
    else
        step.sync_interval = read_sync_interval(&c);
    return add_for_author(decoder, event, &c, step);
}

static uint8_t flags_of_result(uint32_t result)
{
    switch (result) {
    case 0x087a0001: // DXGI_STATUS_OCCLUDED
    case 0x087a0005: // DXGI_STATUS_NO_DESKTOP_ACCESS
    case 0x087a0008: // DXGI_STATUS_MODE_CHANGE_IN_PROGRESS
    case 0x08760878: // S_PRESENT_OCCLUDED
        return STEP_FAILED;

    default:
        return result >> 31 ? STEP_FAILED : 0;
    }
}

static bool decode_return(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    struct present_step step = {.type = STEP_RETURN, .flags = flags_of_result(cursor_u32(&c))};
    return add_for_author(decoder, event, &c, step);
}

static bool decode_blit(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    struct present_step step = {.type = STEP_BLIT, .handle = read_handle(&c, event)};
    read_handle(&c, event); // The DMA buffer.
    cursor_skip(&c, 8);
    read_handle(&c, event); // The two allocations.
    read_handle(&c, event);
    cursor_skip(&c, 4);
    step.flags = cursor_u32(&c) ? STEP_REDIRECTED : 0;
    return add_for_author(decoder, event, &c, step);
}

static bool decode_flip(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    read_handle(&c, event); // The DMA buffer.
    struct present_step step = {.type = STEP_FLIP, .handle = cursor_u32(&c)};
    read_handle(&c, event); // The allocation.
    step.sync_interval = read_sync_interval(&c);
    cursor_skip(&c, is_classic(event) ? 1 : 4);
    bool is_programmed = is_classic(event) ? cursor_u8(&c) : cursor_u32(&c);
    step.flags = is_programmed ? 0 : STEP_IN_PACKET;
    return add_for_author(decoder, event, &c, step);
}

static bool decode_plane_flip(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    struct present_step step = {.type = STEP_FLIP, .handle = cursor_u32(&c), .sync_interval = -1};
    return add_for_author(decoder, event, &c, step);
}

static bool decode_token(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    read_handle(&c, event); // The adapter.
    struct present_step step = {.type = STEP_TOKEN, .handle = read_handle(&c, event)};
    uint32_t model = is_classic(event) ? 0 : cursor_u32(&c);
    if (model == MODEL_GDI)
        return true;
    if (model != MODEL_FLIP && model != MODEL_BLIT && model != MODEL_VISTA_BLIT &&
        model != MODEL_FLIP_MANAGER)
        step.flags = STEP_ONLY_JOINS;
    return add_for_author(decoder, event, &c, step);
}

static bool decode_hand_over(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    read_handle(&c, event); // The adapter.
    struct present_step step = {.type = STEP_HAND_OVER, .handle = read_handle(&c, event)};
    if (!c.overrun)
        add(decoder, event, step);
    return !c.overrun;
}

static bool decode_finish(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    cursor_skip(&c, 4); // The context.
    struct present_step step = {.type = STEP_FINISH, .handle = read_handle(&c, event)};
    cursor_skip(&c, event->version == 0 ? 8 : 12); // The source, any interval, and flags.
    step.flags = flags_of_result(cursor_u32(&c));
    return add_for_author(decoder, event, &c, step);
}

static bool add_for_display(struct etl_decoder *decoder, const struct etl_event *event,
                            uint32_t display, struct present_step step)
{
    step.display = display;
    if (display != 0)
        add(decoder, event, step);
    return display != 0;
}

static bool decode_program(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint64_t adapter = read_handle(&c, event);
    uint32_t source = cursor_u32(&c);
    struct present_step step = {.type = STEP_PROGRAM, .handle = cursor_u32(&c)};
    cursor_skip(&c, event->pointer_size + 20U); // Where the buffer lies.
    step.flags = cursor_u32(&c) & MMIO_FLIP_IMMEDIATE ? STEP_IMMEDIATE : 0;
    return add_for_display(decoder, event, display_of(decoder, &c, adapter, source), step);
}

static bool decode_plane_program(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint64_t adapter = read_handle(&c, event);
    uint32_t source = cursor_u32(&c);
    cursor_skip(&c, 4); // The plane.
    struct present_step step = {.type = STEP_PROGRAM, .handle = read_flip_id(&c)};
    if (event->version >= 2) {
        cursor_skip(&c, event->pointer_size + 72U); // The buffer, three rectangles, its colours.
        uint32_t status = cursor_u32(&c);
        if (status != FLIP_WAITS_FOR_VSYNC && status != FLIP_WAITS_FOR_HSYNC)
            step.flags = STEP_IMMEDIATE;
    }
    return add_for_display(decoder, event, display_of(decoder, &c, adapter, source), step);
}

static void add_shown(struct etl_decoder *decoder, const struct etl_event *event, uint32_t display,
                      uint32_t sequence)
{
    if (sequence != 0)
        add_for_display(decoder, event, display,
                        (struct present_step){.type = STEP_SHOW, .handle = sequence});
}

static bool decode_vsync(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint64_t adapter = read_handle(&c, event);
    cursor_skip(&c, 12); // The target, and the address that it scans.
    uint32_t source = cursor_u32(&c);
    struct present_step step = {.type = STEP_VSYNC, .handle = cursor_u32(&c)};
    cursor_skip(&c, 8);     // A reading of the clock.
    read_handle(&c, event); // The device that flipped.
    cursor_skip(&c, 4);
    uint32_t sequence = read_flip_id(&c);
    uint32_t display = display_of(decoder, &c, adapter, source);
    add_shown(decoder, event, display, sequence);
    return add_for_display(decoder, event, display, step);
}

// The variant is set for a vsync. A horizontal sync shows flips too, but is no refresh.
static bool decode_plane_sync(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint64_t adapter = read_handle(&c, event);
    cursor_skip(&c, cursor_u32(&c) * UINT64_C(8)); // The address of each plane.
    uint32_t source = cursor_u32(&c);
    struct present_step step = {.type = STEP_VSYNC, .handle = cursor_u32(&c)};
    struct cursor flips = cursor_over(cursor_bytes(&c, cursor_u32(&c) * UINT64_C(8)));
    uint32_t display = display_of(decoder, &c, adapter, source);
    while (cursor_left(&flips) > 0)
        add_shown(decoder, event, display, read_flip_id(&flips));
    if (etl_kind_of(event)->variant)
        add_for_display(decoder, event, display, step);
    return display != 0;
}

static const struct etl_kind kinds[] = {
    {&dxgi, 42, 0, 0, decode_call, .data = DATA_FRAMES, .variant = RUNTIME_DXGI},
    {&dxgi, 43, 0, 0, decode_return, .data = DATA_FRAMES},
    {&dxgi, 55, 0, 0, decode_call, .data = DATA_FRAMES, .variant = RUNTIME_DXGI},
    {&dxgi, 56, 0, 0, decode_return, .data = DATA_FRAMES},
    {&d3d9, 1, 0, 0, decode_call, .data = DATA_FRAMES, .variant = RUNTIME_D3D9},
    {&d3d9, 2, 0, 0, decode_return, .data = DATA_FRAMES},

    {&etl_dxg_kernel, 17, 0, 0, decode_vsync, .data = DATA_FRAMES},
    {&etl_dxg_kernel, 116, 0, 0, decode_program, .data = DATA_FRAMES},
    {&etl_dxg_kernel, 166, 0, 0, decode_blit, .data = DATA_FRAMES},
    {&etl_dxg_kernel, 168, 0, 0, decode_flip, .data = DATA_FRAMES},
    {&etl_dxg_kernel, 171, 0, 2, decode_token, .data = DATA_FRAMES},
    {&etl_dxg_kernel, 172, 0, 2, decode_hand_over, .data = DATA_FRAMES},
    {&etl_dxg_kernel, 184, 0, 1, decode_finish, .data = DATA_FRAMES},
    {&etl_dxg_kernel, 215, 0, 2, decode_token, .data = DATA_FRAMES},
    {&etl_dxg_kernel, 252, 0, 0, decode_plane_flip, .data = DATA_FRAMES},
    {&etl_dxg_kernel, 259, 0, 3, decode_plane_program, .data = DATA_FRAMES},
    {&etl_dxg_kernel, 273, 0, 4, decode_plane_sync, .data = DATA_FRAMES, .variant = true},
    {&etl_dxg_kernel, 382, 0, 2, decode_plane_sync, .data = DATA_FRAMES},

    // No source tells the classic forms' versions apart.
    {&classic_blit, 0, 0, UINT8_MAX, decode_blit, .data = DATA_FRAMES},
    {&classic_flip, 0, 0, UINT8_MAX, decode_flip, .data = DATA_FRAMES},
    {&classic_history, 0, 0, UINT8_MAX, decode_hand_over, .data = DATA_FRAMES},
    {&classic_history, 1, 0, UINT8_MAX, decode_token, .data = DATA_FRAMES},
    {&classic_vsync, 0, 0, UINT8_MAX, decode_vsync, .data = DATA_FRAMES},
    {&classic_mmio_flip, 0, 0, UINT8_MAX, decode_program, .data = DATA_FRAMES},
};

ETL_FAMILY(etl_gpu_present_events, kinds);
