#include "trace/gpu/hitches.h"

#include "base/deadline.h"
#include "base/search.h"
#include "trace/gpu/verdicts.h"

#define ROW_PAGE_SHIFT 8
#define ROW_PAGES 64

#define NEIGHBOURS 30 // On each side of a frame, which say what is usual.
#define FEWEST_NEIGHBOURS 20
#define RING_SIZE 64
#define SMALLEST_EXCESS (5 * MILLISECOND)
#define LIGHT_GPU_SHARE 10
#define SLOWEST_USUAL (200 * MILLISECOND)

#define PACE_TOLERANCE_PERCENT 3
#define MOST_DISPLAYS_COMPARED 64
#define EXAMINED_FRAMES 8
#define SHORTEST_BOTTLENECK (2 * SECOND)

struct placed_frame {
    struct gpu_frame frame;
    uint64_t row;
};

/** A stream's newest frames. Each is judged once it has its later neighbours. */
struct stream_watch {
    VECTOR(struct placed_frame) ring;
    uint64_t added, judged;
    uint64_t calm;      // How many of the judged have had no hitch or pause among them.
    int64_t window_end; // No frame is examined for a bottleneck before then.
    struct bottleneck open;
    uint64_t open_first; // Its first frame.
};

struct search {
    struct accountant *accountant;
    struct gpu_frames *frames;
    struct hitches *hitches;
    struct stream_watch *watches;
    struct span whole;
    struct map group_of_cause; // One more than its place.
};

static const struct gpu_frame *frame_of(const struct stream_watch *watch, uint64_t nth)
{
    return &watch->ring.items[nth % RING_SIZE].frame;
}

static int64_t length_of(const struct stream_watch *watch, uint64_t nth)
{
    return span_length(gpu_frame_span(frame_of(watch, nth)));
}

static bool is_well_over(int64_t length, int64_t usual)
{
    return length - usual >= MAX(usual / 2, SMALLEST_EXCESS);
}

static int smallest_first(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

static int64_t median_length(const struct stream_watch *watch, uint64_t first, uint64_t end)
{
    int64_t lengths[NEIGHBOURS];
    for (uint64_t nth = first; nth < end; nth++)
        lengths[nth - first] = length_of(watch, nth);
    qsort(lengths, end - first, sizeof(*lengths), smallest_first);
    return end > first ? lengths[(end - first) / 2] : 0;
}

// The usual frame time around a frame if it is a hitch, or else 0. The slower side counts, so that
// a change of pace is no hitch.
static int64_t find_usual(const struct stream_watch *watch, uint64_t nth)
{
    uint64_t first = nth - MIN(nth, NEIGHBOURS), end = MIN(nth + 1 + NEIGHBOURS, watch->added);
    int64_t length = length_of(watch, nth);
    // Most frames are settled without a sort.
    uint64_t comparable = 0;
    for (uint64_t other = first; other < nth; other++) {
        comparable += !is_well_over(length, length_of(watch, other));
        if (comparable > (nth - first) / 2)
            return 0;
    }
    int64_t usual = MAX(median_length(watch, first, nth), median_length(watch, nth + 1, end));
    if (!is_well_over(length, usual) || usual > SLOWEST_USUAL)
        return 0;
    uint64_t steady = 0;
    for (uint64_t other = first; other < end; other++)
        steady += gpu_frame_is_timed(frame_of(watch, other)) &&
                  !is_well_over(length_of(watch, other), usual);
    return steady >= MAX(FEWEST_NEIGHBOURS, (end - first) * 3 / 5) ? usual : 0;
}

// Frames just before a slow one may share in its cause, and those after it catch up.
static struct hitch_setting find_setting(const struct stream_watch *watch, uint64_t nth,
                                         int64_t usual)
{
    struct hitch_setting setting = {0};
    size_t count = 0;
    int64_t usual_work = 0;
    for (uint64_t step = 2 * (uint64_t)MOST_FRAMES_QUEUED;
         step <= 2 * (uint64_t)NEIGHBOURS && count < ARRAY_COUNT(setting.usual); step++) {
        uint64_t other = step % 2 ? nth + step / 2 : nth - step / 2; // It may wrap.
        if (other >= watch->added || llabs(length_of(watch, other) - usual) > usual / 5)
            continue;
        setting.usual[count++] = frame_of(watch, other);
        usual_work = MAX(usual_work, frame_of(watch, other)->gpu_busy);
    }
    for (uint64_t other = nth - MIN(nth, MOST_FRAMES_QUEUED); other <= nth; other++) {
        int64_t work = frame_of(watch, other)->gpu_busy;
        if (work != GPU_NO_TIME)
            setting.extra_gpu_work += MAX(work - usual_work, 0);
    }
    return setting;
}

static struct hitch_group *group_of(struct search *search, const struct verdict *verdict)
{
    struct hitches *hitches = search->hitches;
    uint32_t number =
        map_get_or_put(&search->group_of_cause, map_pair(verdict->process, verdict->cause),
                       (uint32_t)hitches->groups.count + 1);
    VECTOR_PAD_TO(&hitches->groups, number);
    return &hitches->groups.items[number - 1];
}

static void keep_stacks(struct analysis *analysis, struct verdict *verdict)
{
    stack_profile_keep(&analysis->stacks, verdict->clue.stack);
    if (verdict->clue.routine != 0 && verdict->code == 0)
        verdict->code =
            analysis_code_at(analysis, KERNEL_SPACE, verdict->clue.routine, verdict->clue.time);
}

static int earliest_first(const void *left_item, const void *right_item)
{
    const struct hitch_place *left = left_item, *right = right_item;
    return COMPARE(left->row, right->row);
}

static void add_hitch(struct search *search, struct hitch *hitch)
{
    struct hitches *hitches = search->hitches;
    if (!search->accountant->analysis->only_top_rows)
        keep_stacks(search->accountant->analysis, &hitch->verdict);
    VECTOR_PUSH(&hitches->places, (struct hitch_place){hitch->row, hitches->rows.count});
    *(struct hitch *)spill_append(&hitches->rows) = *hitch;
    struct hitch_group *group = group_of(search, &hitch->verdict);
    group->count++;
    group->lost += hitch_excess(hitch);
    if (hitch_excess(hitch) > hitch_excess(&group->worst))
        group->worst = *hitch;
    struct hitch moved = *hitch;
    for (struct hitch *place = hitches->worst; place < hitches->worst + TOP_HITCHES; place++) {
        if (hitch_excess(&moved) > hitch_excess(place)) {
            struct hitch was = *place;
            *place = moved;
            moved = was;
        }
    }
}

static void close_bottleneck(struct search *search, struct stream_watch *watch)
{
    struct bottleneck *open = &watch->open;
    int64_t length = span_length(open->verdict.span);
    if (open->verdict.cause != CAUSE_UNKNOWN && length >= SHORTEST_BOTTLENECK) {
        keep_stacks(search->accountant->analysis, &open->verdict);
        VECTOR_PUSH(&search->hitches->bottlenecks, *open);
        struct hitch_group *group = group_of(search, &open->verdict);
        group->held_down += length;
        group->stretches++;
        if (length > span_length(group->longest.verdict.span))
            group->longest = *open;
    }
    *open = (struct bottleneck){0};
}

static void extend_bottleneck(struct stream_watch *watch, const struct verdict *more, uint64_t last)
{
    struct bottleneck *open = &watch->open;
    if (open->examined == 0) {
        open->verdict = *more;
        watch->open_first = last + 1 - EXAMINED_FRAMES;
    } else {
        for (enum frame_cause cause = 0; cause < FRAME_CAUSE_COUNT; cause++)
            open->verdict.times[cause] += more->times[cause];
        gpu_use_add(&open->verdict.gpu, &more->gpu);
    }
    open->verdict.span.to = more->span.to;
    open->frames = last + 1 - watch->open_first;
    open->examined += span_length(more->span);
}

// Whether a display, and nothing else, sets this pace.
static bool keeps_up(const struct search *search, const struct gpu_frame *frame, int64_t length)
{
    size_t displays = search->accountant->analysis->trace->presents.displays.count;
    for (size_t display = 0; display < MIN(displays, MOST_DISPLAYS_COMPARED); display++) {
        const struct refresh *refresh = &search->frames->refreshes[display];
        int64_t pace = refresh->period * MAX(frame->sync_interval, 1);
        if (!refresh->is_variable && llabs(length - pace) <= pace * PACE_TOLERANCE_PERCENT / 100)
            return true;
    }
    return false;
}

static void examine_window(struct search *search, struct stream_watch *watch, uint64_t last)
{
    const struct gpu_frame *frame = frame_of(watch, last);
    struct verdict verdict = {
        .process = search->accountant->scene.process,
        .thread = frame->thread,
        .span = {frame_of(watch, last + 1 - EXAMINED_FRAMES)->previous, frame->presented},
    };
    int64_t usual = span_length(verdict.span) / EXAMINED_FRAMES;
    if (!keeps_up(search, frame, usual))
        verdict_on_stretch(search->accountant, usual, &verdict);
    if (verdict.cause != watch->open.verdict.cause)
        close_bottleneck(search, watch);
    extend_bottleneck(watch, &verdict, last);
    watch->window_end = frame->presented + BOTTLENECK_WINDOW;
}

// A program that barely uses the GPU may draw only when something changes, as desktop programs do.
static bool may_be_idling(const struct hitch_setting *setting, const struct hitch *hitch)
{
    enum frame_cause cause = hitch->verdict.cause;
    int64_t work = setting->usual[0] ? GPU_NO_TIME : 0;
    for (size_t i = 0; work == GPU_NO_TIME && i < ARRAY_COUNT(setting->usual) && setting->usual[i];
         i++)
        work = setting->usual[i]->gpu_busy;
    bool is_light = work != GPU_NO_TIME && work < hitch->usual / LIGHT_GPU_SHARE;
    return cause == CAUSE_REST || (is_light && (cause == CAUSE_UNKNOWN || cause == CAUSE_SLEEP));
}

static void judge_next(struct search *search, struct stream_watch *watch)
{
    uint64_t nth = watch->judged++;
    const struct gpu_frame *frame = frame_of(watch, nth);
    uint32_t process = search->frames->streams.items[frame->stream].process;
    search->accountant->scene.process = process;
    if (frame->is_pause) {
        close_bottleneck(search, watch);
        watch->calm = 0;
        return;
    }
    struct hitch hitch = {
        .verdict = {.process = process, .thread = frame->thread, .span = gpu_frame_span(frame)},
        .row = watch->ring.items[nth % RING_SIZE].row,
        .usual = find_usual(watch, nth),
    };
    search->hitches->judged++;
    if (hitch.usual > 0) {
        struct hitch_setting setting = find_setting(watch, nth, hitch.usual);
        verdict_on_hitch(search->accountant, &setting, &hitch);
        if (!may_be_idling(&setting, &hitch))
            add_hitch(search, &hitch);
        watch->calm = 0;
    } else if (++watch->calm >= EXAMINED_FRAMES && frame->presented >= watch->window_end) {
        examine_window(search, watch, nth);
    }
}

static void add_frame(struct search *search, uint64_t row)
{
    struct gpu_frame frame = gpu_frame_at(search->frames, row);
    // The compositor presents only when something has changed.
    if (frame.previous == GPU_NO_TIME || search->frames->streams.items[frame.stream].is_compositor)
        return;
    if (frame.previous < search->whole.from || frame.presented > search->whole.to)
        return;
    struct stream_watch *watch = &search->watches[frame.stream];
    VECTOR_PAD_TO(&watch->ring, MIN(watch->added + 1, RING_SIZE));
    watch->ring.items[watch->added++ % RING_SIZE] = (struct placed_frame){frame, row};
    if (watch->added - watch->judged > NEIGHBOURS)
        judge_next(search, watch);
}

enum status hitches_run(struct accountant *accountant, struct gpu_frames *frames, struct span whole,
                        struct error *err, struct hitches *hitches)
{
    spill_init(&hitches->rows, sizeof(struct hitch), ROW_PAGE_SHIFT, ROW_PAGES);
    AUTO_FREE struct stream_watch *watches = NEW_ARRAY(struct stream_watch, frames->streams.count);
    struct search search = {accountant, frames, hitches, watches, whole, {0}};
    for (uint64_t row = 0; row < frames->rows.count; row++)
        add_frame(&search, row);
    for (struct stream_watch *watch = watches; watch < watches + frames->streams.count; watch++) {
        while (watch->judged < watch->added)
            judge_next(&search, watch);
        close_bottleneck(&search, watch);
        VECTOR_FREE(&watch->ring);
    }
    map_deinit(&search.group_of_cause);
    for (size_t i = 0; i < TOP_HITCHES; i++)
        keep_stacks(accountant->analysis, &hitches->worst[i].verdict);
    VECTOR_FOR (group, &hitches->groups)
        keep_stacks(accountant->analysis, &group->worst.verdict);
    VECTOR_SORT(&hitches->places, earliest_first);
    return spill_check(&hitches->rows, err);
}

void hitches_deinit(struct hitches *hitches)
{
    if (hitches->rows.record_size != 0)
        spill_deinit(&hitches->rows);
    VECTOR_FREE(&hitches->places);
    VECTOR_FREE(&hitches->bottlenecks);
    VECTOR_FREE(&hitches->groups);
}

struct hitch hitches_get(struct hitches *hitches, size_t nth)
{
    return *(const struct hitch *)spill_read(&hitches->rows, hitches->places.items[nth].number);
}

bool hitches_find(struct hitches *hitches, uint64_t row, struct hitch *hitch)
{
    size_t nth = SEARCH_FIRST(i, hitches->places.count, hitches->places.items[i].row >= row);
    if (nth == hitches->places.count || hitches->places.items[nth].row != row)
        return false;
    *hitch = hitches_get(hitches, nth);
    return true;
}
