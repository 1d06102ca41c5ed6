// Finds the stretches in which one driver took much of one processor, whenever they start.
#pragma once

#include "trace/interrupt_times.h"

/** A zeroed one is ready. */
struct storm_watch {
    struct map share_places, stretch_places; // One more than each.
    VECTOR(struct routine_share) shares;
    VECTOR(struct stretch) stretches;
};

/** Takes the runs in order of exit. */
void storm_watch_add(struct storm_watch *watch, struct interrupt_times *times,
                     const struct interrupt_run *run);

/** Ends the stretches that are still open, and frees the watch. */
void storm_watch_finish(struct storm_watch *watch, struct interrupt_times *times);
