#include "trace/tasks.h"

#include "stacks/profile.h"

#define MOST_LATER_HOLDERS 256

void tasks_init(struct tasks *tasks)
{
    *tasks = (struct tasks){0};
    VECTOR_PUSH(&tasks->processes, (struct process){.pid = STACK_UNKNOWN_PID});
    VECTOR_PUSH(&tasks->threads, (struct thread){0});
}

void tasks_deinit(struct tasks *tasks)
{
    VECTOR_FREE(&tasks->processes);
    VECTOR_FREE(&tasks->threads);
    map_deinit(&tasks->process_of_pid);
    map_deinit(&tasks->thread_of_tid);
}

static uint32_t add_process(struct tasks *tasks, int64_t time, uint32_t pid)
{
    uint32_t number = (uint32_t)tasks->processes.count;
    VECTOR_PUSH(&tasks->processes, (struct process){.pid = pid, .first_seen = time});
    map_put(&tasks->process_of_pid, pid, number);
    return number;
}

void tasks_describe_process(struct tasks *tasks, enum life_event event, int64_t time, uint32_t pid,
                            uint32_t name)
{
    uint32_t number = map_get(&tasks->process_of_pid, pid);
    const struct process *known = &tasks->processes.items[number];
    // An event of the same tick, from another processor or file, may have come first.
    bool is_another = (event == LIFE_BEGINS && (known->first_seen != time || known->ended)) ||
                      (known->name != 0 && name != 0 && known->name != name);
    if (number == 0 || is_another)
        number = add_process(tasks, time, pid);
    struct process *process = &tasks->processes.items[number];
    process->name = name ?: process->name;
    process->began |= event == LIFE_BEGINS;
    process->ended |= event == LIFE_ENDS;
}

uint32_t tasks_owner(struct tasks *tasks, enum life_event event, int64_t time, uint32_t pid)
{
    if (pid == STACK_UNKNOWN_PID)
        return UNKNOWN_PROCESS;
    uint32_t number = map_get(&tasks->process_of_pid, pid);
    // Nothing begins in a process that has ended, so the start of its successor was lost.
    if (number == 0 || (event == LIFE_BEGINS && tasks->processes.items[number].ended))
        return add_process(tasks, time, pid);
    return number;
}

static uint32_t add_thread(struct tasks *tasks, int64_t time, uint32_t tid, uint16_t cpu)
{
    uint32_t number = (uint32_t)tasks->threads.count;
    VECTOR_PUSH(&tasks->threads, (struct thread){.tid = tid,
                                                 .first_seen = time,
                                                 .earlier = tasks_find_thread(tasks, tid, cpu)});
    map_put(&tasks->thread_of_tid, tasks_thread_key(tid, cpu), number);
    return number;
}

static bool belongs_elsewhere(const struct tasks *tasks, const struct thread *thread, uint32_t pid)
{
    return thread->process != UNKNOWN_PROCESS && tasks->processes.items[thread->process].pid != pid;
}

uint32_t tasks_describe_thread(struct tasks *tasks, enum life_event event, int64_t time,
                               uint32_t pid, uint32_t tid)
{
    uint32_t number = tasks_find_thread(tasks, tid, 0);
    const struct thread *known = &tasks->threads.items[number];
    if (number == 0 || belongs_elsewhere(tasks, known, pid) ||
        (event == LIFE_BEGINS && (known->first_seen != time || known->ended)))
        number = add_thread(tasks, time, tid, 0);
    struct thread *thread = &tasks->threads.items[number];
    if (thread->process == UNKNOWN_PROCESS)
        thread->process = tasks_owner(tasks, event, time, pid);
    thread->described = true;
    struct process *process = &tasks->processes.items[thread->process];
    thread->is_first |= event == LIFE_BEGINS && !process->has_threads;
    process->has_threads = true;
    thread->began |= event == LIFE_BEGINS;
    if (event == LIFE_ENDS && !thread->ended) {
        thread->ended = true;
        thread->ended_at = time;
    }
    return number;
}

uint32_t tasks_thread(struct tasks *tasks, int64_t time, uint32_t tid, uint16_t cpu)
{
    uint32_t number = tasks_find_thread(tasks, tid, cpu);
    if (number == 0) {
        number = add_thread(tasks, time, tid, cpu);
        if (tid == 0)
            tasks->threads.items[number].process = tasks_owner(tasks, LIFE_GOES_ON, time, 0);
    }
    return number;
}

uint32_t tasks_past_thread(struct tasks *tasks, int64_t time, uint32_t tid, uint16_t cpu)
{
    uint32_t number = tasks_thread(tasks, time, tid, cpu);
    for (int step = 0; step < MOST_LATER_HOLDERS; step++) {
        struct thread *thread = &tasks->threads.items[number];
        if (thread->first_seen <= time || (thread->earlier == 0 && !thread->began))
            return number;
        number = thread->earlier;
        if (number == 0) {
            number = thread->earlier = (uint32_t)tasks->threads.count;
            VECTOR_PUSH(&tasks->threads, (struct thread){.tid = tid, .first_seen = time});
        }
    }
    return 0;
}

uint32_t tasks_see_thread_in(struct tasks *tasks, int64_t time, uint32_t number, uint32_t pid)
{
    const struct thread *known = &tasks->threads.items[number];
    if (known->tid == 0 || pid == 0 || pid == STACK_UNKNOWN_PID ||
        (known->described && !known->ended && !belongs_elsewhere(tasks, known, pid)))
        return number;
    uint32_t owner = tasks_owner(tasks, LIFE_GOES_ON, time, pid);
    if (known->process != UNKNOWN_PROCESS && known->process != owner)
        number = add_thread(tasks, time, known->tid, 0);
    tasks->threads.items[number].process = owner;
    return number;
}
