#include "trace/gpu/scene.h"

#include "base/search.h"

enum strand {
    STRAND_OWN,
    STRAND_OTHERS,
    STRAND_PAGING,
    STRAND_QUEUED,
    STRAND_COUNT
};

struct edge {
    int64_t time;
    enum strand strand;
    int step;
};

typedef VECTOR(struct edge) edge_list;

void gpu_scene_deinit(struct gpu_scene *scene)
{
    VECTOR_FREE(&scene->executions);
    VECTOR_FREE(&scene->queued);
    VECTOR_FREE(&scene->pieces);
    VECTOR_FREE(&scene->finishes);
}

/** Finds the key with the most time. It starts zeroed. */
struct tally {
    struct map microseconds;
    uint32_t leader, most;
};

static void tally_add(struct tally *tally, uint32_t key, struct span span)
{
    uint64_t sum = map_get(&tally->microseconds, key) + (uint64_t)span_length(span) / 1000 + 1;
    uint32_t total = (uint32_t)MIN(sum, UINT32_MAX);
    map_put(&tally->microseconds, key, total);
    if (total > tally->most) {
        tally->most = total;
        tally->leader = key;
    }
}

static uint32_t tally_finish(struct tally *tally)
{
    map_deinit(&tally->microseconds);
    return tally->leader;
}

static bool is_own(const struct gpu_scene *scene, const struct gpu_execution *execution)
{
    return execution->process == scene->process && execution->type != GPU_DMA_PAGING;
}

static uint32_t find_node(const struct gpu_scene *scene, struct span span)
{
    struct tally nodes = {0};
    VECTOR_FOR (execution, &scene->executions) {
        if (is_own(scene, execution))
            tally_add(&nodes, execution->node, span_overlap(execution->span, span));
    }
    return tally_finish(&nodes);
}

static void add_edges(edge_list *edges, enum strand strand, struct span span)
{
    VECTOR_PUSH(edges, (struct edge){span.from, strand, 1});
    VECTOR_PUSH(edges, (struct edge){span.to, strand, -1});
}

static void add_executions(struct gpu_scene *scene, struct span span, edge_list *edges)
{
    const struct gpu_node *nodes = scene->all->trace->gpu_devices.nodes.items;
    struct tally rivals = {0};
    VECTOR_FOR (execution, &scene->executions) {
        struct span inside = span_overlap(execution->span, span);
        if (execution->type == GPU_DMA_PAGING) {
            if (nodes[execution->node].adapter == nodes[scene->node].adapter)
                add_edges(edges, STRAND_PAGING, inside);
        } else if (execution->node == scene->node) {
            scene->is_upper_bound |= execution->is_upper_bound;
            add_edges(edges, is_own(scene, execution) ? STRAND_OWN : STRAND_OTHERS, inside);
            if (!is_own(scene, execution))
                tally_add(&rivals, execution->process, inside);
        }
    }
    scene->rival = tally_finish(&rivals);
}

// Leaves the packets that went on to execute on the node.
static void keep_work(struct gpu_scene *scene)
{
    const struct gpu_context *contexts = scene->all->trace->gpu_devices.contexts.items;
    size_t kept = 0;
    VECTOR_FOR (queued, &scene->queued) {
        const struct gpu_queue_packet *packet = &queued->packet;
        if (packet->started != GPU_NO_TIME && packet->type != GPU_QUEUE_PAGING &&
            contexts[packet->context].node == scene->node)
            scene->queued.items[kept++] = *queued;
    }
    scene->queued.count = kept;
}

static void find_finishes(struct gpu_scene *scene)
{
    size_t next = 0;
    int64_t last_queued = GPU_NO_TIME, last_start = GPU_NO_TIME;
    VECTOR_FOR (execution, &scene->executions) {
        if (!is_own(scene, execution) || execution->node != scene->node ||
            execution->end != GPU_DMA_COMPLETED)
            continue;
        int64_t time = execution->span.to;
        for (; next < scene->queued.count && scene->queued.items[next].packet.submitted < time;
             next++) {
            last_queued = scene->queued.items[next].packet.submitted;
            last_start = MAX(last_start, scene->queued.items[next].packet.started);
        }
        bool is_empty = last_queued != GPU_NO_TIME && last_start < time;
        VECTOR_PUSH(&scene->finishes, (struct gpu_finish){time, last_queued, is_empty});
    }
}

static int earliest_first(const void *left_item, const void *right_item)
{
    const struct edge *left = left_item, *right = right_item;
    return COMPARE(left->time, right->time);
}

// A hardware-scheduled packet seems to execute from its submission on, even behind another's.
static enum scene_state state_of(const int *open)
{
    if (open[STRAND_OWN] > 0 && open[STRAND_OTHERS] == 0)
        return SCENE_OWN;
    bool has_work = open[STRAND_OWN] > 0 || open[STRAND_QUEUED] > 0;
    if (open[STRAND_OTHERS] > 0)
        return has_work ? SCENE_BEHIND_OTHERS : SCENE_ELSEWHERE;
    return has_work && open[STRAND_PAGING] > 0 ? SCENE_BEHIND_PAGING : SCENE_IDLE;
}

static struct scene_piece piece_until(struct scene_piece piece, int64_t time)
{
    piece.before[piece.state] += time - piece.from;
    piece.from = time;
    return piece;
}

void gpu_scene_load(struct gpu_scene *scene, struct span span)
{
    gpu_executions_in(scene->all, span, &scene->executions);
    scene->pieces.count = scene->finishes.count = scene->queued.count = 0;
    scene->is_upper_bound = false;
    scene->rival = UNKNOWN_PROCESS;
    bool is_measured = span.from >= scene->measured.from && span.to <= scene->measured.to;
    scene->node = is_measured && scene->process != UNKNOWN_PROCESS ? find_node(scene, span) : 0;
    if (scene->node == 0)
        return;
    gpu_queued_in(scene->all, span, scene->process, GPU_ANY, &scene->queued);
    keep_work(scene);
    find_finishes(scene);
    AUTO_VECTOR edge_list edges = {0};
    add_executions(scene, span, &edges);
    VECTOR_FOR (queued, &scene->queued)
        add_edges(&edges, STRAND_QUEUED, span_overlap(gpu_queued_span(&queued->packet), span));
    VECTOR_SORT(&edges, earliest_first);
    int open[STRAND_COUNT] = {0};
    struct scene_piece piece = {.from = span.from, .state = SCENE_IDLE};
    VECTOR_PUSH(&scene->pieces, piece);
    VECTOR_FOR (edge, &edges) {
        open[edge->strand] += edge->step;
        piece = piece_until(piece, edge->time);
        piece.state = state_of(open);
        VECTOR_PUSH(&scene->pieces, piece);
    }
}

static struct scene_piece piece_at(const struct gpu_scene *scene, int64_t time)
{
    size_t after = SEARCH_FIRST(i, scene->pieces.count, scene->pieces.items[i].from > time);
    return after > 0 ? piece_until(scene->pieces.items[after - 1], time) : (struct scene_piece){0};
}

struct gpu_use gpu_scene_use(const struct gpu_scene *scene, struct span span)
{
    struct scene_piece from = piece_at(scene, span.from), to = piece_at(scene, span.to);
    return (struct gpu_use){
        .own = to.before[SCENE_OWN] - from.before[SCENE_OWN],
        .behind_others = to.before[SCENE_BEHIND_OTHERS] - from.before[SCENE_BEHIND_OTHERS],
        .behind_paging = to.before[SCENE_BEHIND_PAGING] - from.before[SCENE_BEHIND_PAGING],
        .idle = to.before[SCENE_IDLE] - from.before[SCENE_IDLE],
        .rival = scene->rival,
        .is_upper_bound = scene->is_upper_bound,
    };
}

bool gpu_scene_last_finish(const struct gpu_scene *scene, int64_t time, struct gpu_finish *finish)
{
    size_t after = SEARCH_FIRST(i, scene->finishes.count, scene->finishes.items[i].time > time);
    if (after > 0)
        *finish = scene->finishes.items[after - 1];
    return after > 0;
}
