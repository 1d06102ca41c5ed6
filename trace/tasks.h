// Processes and threads over time. Ids are reused, so each lifetime is an entry of its own, known
// by its number here. Feed the events in time order.
//
// An entry may be made before the event that describes it: a circular log names its processes and
// threads only at the end. So read names and owners after the whole trace.
#pragma once

#include "base/map.h"
#include "base/vector.h"

/** The process of threads whose owner the trace never tells. */
#define UNKNOWN_PROCESS 0

struct process {
    uint32_t pid;
    uint32_t name;    // In the trace's text; 0 if not known.
    uint32_t program; // The name of its first .exe image.
    int64_t first_seen;
    bool began; // At `first_seen`.
    bool ended;
    bool has_method_rundown;
    bool has_threads;
};

struct thread {
    uint32_t tid;
    uint32_t process;
    uint32_t name;          // The last that it had, in the trace's text; 0 if not known.
    uint32_t earlier;       // The thread that had its tid before, or 0.
    uint64_t start_address; // 0 if not known.
    int64_t first_seen, ended_at;
    bool described; // By a start, end or rundown event.
    bool began;     // At `first_seen`.
    bool is_first;  // It began before any other of its process, and so before the images loaded.
    bool ended;
    bool kernel_only; // It has no user-mode stack.
};

struct tasks {
    VECTOR(struct process) processes;
    VECTOR(struct thread) threads; // Thread 0 is not used.
    struct map process_of_pid, thread_of_tid;
};

/** What an event says happened to a process, thread or image. */
enum life_event {
    LIFE_BEGINS,
    LIFE_GOES_ON, // A rundown, or any other mention.
    LIFE_ENDS,
};

void tasks_init(struct tasks *tasks);
void tasks_deinit(struct tasks *tasks);

void tasks_describe_process(struct tasks *tasks, enum life_event event, int64_t time, uint32_t pid,
                            uint32_t name);

/** The process with this pid, in which `event` happened to a thread or an image. */
uint32_t tasks_owner(struct tasks *tasks, enum life_event event, int64_t time, uint32_t pid);

/** Returns the thread. */
uint32_t tasks_describe_thread(struct tasks *tasks, enum life_event event, int64_t time,
                               uint32_t pid, uint32_t tid);

/** Each processor has an idle thread of its own, and all of them have tid 0. */
static inline uint64_t tasks_thread_key(uint32_t tid, uint16_t cpu)
{
    return map_pair(tid, tid == 0 ? cpu : 0);
}

/** The thread that now has this tid, or 0. */
static inline uint32_t tasks_find_thread(const struct tasks *tasks, uint32_t tid, uint16_t cpu)
{
    return map_get(&tasks->thread_of_tid, tasks_thread_key(tid, cpu));
}

/** The thread that now has this tid, which is added if there is none. */
uint32_t tasks_thread(struct tasks *tasks, int64_t time, uint32_t tid, uint16_t cpu);

/** The thread that had this tid at an earlier time. 0 if the tid has changed hands too often since.
 */
uint32_t tasks_past_thread(struct tasks *tasks, int64_t time, uint32_t tid, uint16_t cpu);

/** Notes that a thread was seen running in `pid`. Returns it, or the new holder of its tid. */
uint32_t tasks_see_thread_in(struct tasks *tasks, int64_t time, uint32_t number, uint32_t pid);
