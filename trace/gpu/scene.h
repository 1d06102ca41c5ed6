// What a GPU did during a span, as one process felt it. Only the node on which that process
// executed the most counts, and paging on any node of its adapter.
#pragma once

#include "trace/gpu/executions.h"

/** The first four do not overlap. For the rest of a span, others had the node but held up nothing.
 */
struct gpu_use {
    int64_t own;
    int64_t behind_others, behind_paging; // While the process had work queued.
    int64_t idle;
    uint32_t rival;      // The other process that executed the most in the scene.
    bool is_upper_bound; // Some execution of the scene is.
};

static inline void gpu_use_add(struct gpu_use *use, const struct gpu_use *more)
{
    use->own += more->own;
    use->behind_others += more->behind_others;
    use->behind_paging += more->behind_paging;
    use->idle += more->idle;
    use->is_upper_bound |= more->is_upper_bound;
}

/** The end of one of the process's packets. */
struct gpu_finish {
    int64_t time;
    int64_t queued; // When the process had last submitted work.
    bool empties_queue;
};

enum scene_state {
    SCENE_OWN,
    SCENE_BEHIND_OTHERS,
    SCENE_BEHIND_PAGING,
    SCENE_IDLE,
    SCENE_ELSEWHERE,
    SCENE_STATE_COUNT,
};

struct scene_piece {
    int64_t from;
    int64_t before[SCENE_STATE_COUNT]; // The time in each state up to then.
    enum scene_state state;
};

/** Set the first three. The rest start zeroed. */
struct gpu_scene {
    struct gpu_executions *all;
    struct span measured; // Outside it packets may be missing, so a scene is empty.
    uint32_t process;

    uint32_t node, rival;
    bool is_upper_bound;
    gpu_execution_list executions;
    gpu_queued_list queued;
    VECTOR(struct scene_piece) pieces;
    VECTOR(struct gpu_finish) finishes;
};

void gpu_scene_deinit(struct gpu_scene *scene);

/** Replaces the scene. The questions below must stay inside its span. */
void gpu_scene_load(struct gpu_scene *scene, struct span span);

struct gpu_use gpu_scene_use(const struct gpu_scene *scene, struct span span);

/** The last one up to `time`; false if the scene has none. */
bool gpu_scene_last_finish(const struct gpu_scene *scene, int64_t time, struct gpu_finish *finish);
