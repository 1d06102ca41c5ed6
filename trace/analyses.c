#include "trace/analyses.h"

#include "base/deadline.h"
#include "trace/read.h"

// Stacks are always named by the code that was compiled as it ran.
static trace_data_set data_for(const struct analyses_request *request)
{
    static const trace_data_set of_view[] = {
        [VIEW_CPU] = DATA_BIT(DATA_SAMPLES),
        [VIEW_WAIT] = DATA_BIT(DATA_SWITCHES) | DATA_BIT(DATA_WAKES),
        [VIEW_DISK] = DATA_BIT(DATA_DISK),
    };
    if (!request->only_stacks)
        return ALL_DATA;
    // Samples check stack keys, and show where a user half stops serving.
    return DATA_BIT(DATA_STRUCTURE) | DATA_BIT(DATA_SAMPLES) | DATA_BIT(DATA_METHODS) |
           of_view[request->view];
}

enum status analyses_read(struct analyses *analyses, const struct trace_input *input,
                          const struct analyses_request *request,
                          const struct trace_observer *observer, struct error *err)
{
    trace_init(&analyses->trace);
    analyses->trace.wanted = data_for(request);
    return trace_read(input, &request->filter, observer, err, &analyses->trace, &analyses->ready);
}

static bool needs(const struct analyses_request *request, enum trace_view view)
{
    return !request->only_stacks || request->view == view;
}

static enum status run_waits(struct analyses *analyses, const struct analyses_request *request,
                             struct error *err)
{
    TRY(waits_find(&analyses->waits, &analyses->common, err));
    wait_totals_run(&analyses->wait_totals, &analyses->waits, &analyses->common);
    if (request->view == VIEW_WAIT)
        wait_totals_weigh(&analyses->wait_totals, &analyses->common);
    if (!request->only_stacks) {
        wait_totals_judge(&analyses->wait_totals, &analyses->waits, &analyses->common);
        wait_totals_find_convoys(&analyses->wait_totals, &analyses->common);
    }
    return spill_check(&analyses->waits.rows, err);
}

static enum status run_gpu_queues(struct analyses *analyses, struct error *err)
{
    gpu_executions_find(&analyses->gpu_executions, &analyses->trace);
    gpu_queues_run(&analyses->gpu_queues, &analyses->gpu_executions, &analyses->common);
    return spill_check(&analyses->gpu_executions.rows, err);
}

static enum status run_frames(struct analyses *analyses, struct error *err)
{
    TRY(gpu_frames_run(&analyses->frames, &analyses->common, &analyses->waits, err));
    frame_totals_run(&analyses->frame_totals, &analyses->frames, &analyses->trace.presents);
    return spill_check(&analyses->frames.rows, err);
}

static enum status run_gpu_memory(struct analyses *analyses, struct error *err)
{
    const struct trace *trace = &analyses->trace;
    struct analysis *common = &analyses->common;
    AUTO_FREE bool *takes = NEW_ARRAY(bool, trace->tasks.processes.count);
    for (size_t i = 0; common->filter->tids.count == 0 && i < trace->tasks.processes.count; i++) {
        const struct process *process = &trace->tasks.processes.items[i];
        takes[i] = trace_filter_takes_process(common->filter, process->pid,
                                              trace_process_name(trace, process));
    }
    // Memory belongs to no thread, so a chosen thread stands for its process.
    for (size_t i = 0; i < trace->tasks.threads.count; i++)
        takes[trace->tasks.threads.items[i].process] |= common->takes_thread[i];
    gpu_memory_use_run(common, &analyses->gpu_executions, takes, &analyses->gpu_memory);
    return gpu_paging_run(common, &analyses->gpu_executions, takes, err, &analyses->gpu_paging);
}

static enum status run_hitches(struct analyses *analyses, struct error *err)
{
    SCOPED(accountant_deinit)
    struct accountant accountant = {
        .analysis = &analyses->common,
        .runs = &analyses->threads.runs,
        .waits = &analyses->waits,
        .io = &analyses->io,
        .scene = {.all = &analyses->gpu_executions, .measured = analyses->gpu_queues.measured},
    };
    // Where only some processors' events are left, presents are missing and frames seem long.
    const struct gpu_silence *silence = &analyses->gpu_queues.silence;
    struct span whole = {analyses->trace.facts.complete_from,
                         silence->is_cut ? silence->recorded.to : INT64_MAX};
    return hitches_run(&accountant, &analyses->frames, whole, err, &analyses->hitches);
}

static enum status find_moment(struct analyses *analyses, int64_t time, struct error *err)
{
    struct analysis *common = &analyses->common;
    if (analyses->trace.facts.cpus == 0)
        return FAIL(err, STATUS_USAGE, "--at needs a trace that says which processor did what");
    if (time > analyses->trace.facts.duration)
        return FAIL(err, STATUS_USAGE, "--at is past the end of the trace, which is at %.6fs",
                    duration_seconds(analyses->trace.facts.duration));
    // No other stack is shown, so none needs its symbols.
    VECTOR_FREE(&common->stacks.weights);
    VECTOR_FREE(&common->stacks.is_kept);
    moment_find(common, &analyses->threads.runs, &analyses->io, time, &analyses->moment);
    return STATUS_OK;
}

enum status analyses_run(struct analyses *analyses, const struct analyses_request *request,
                         const struct trace_observer *observer, struct error *err)
{
    struct analysis *common = &analyses->common;
    analysis_init(common, &analyses->trace, &request->filter, observer);
    common->only_top_rows = request->only_top_rows;
    common->stacks.has_spare_stacks = !request->only_stacks || request->view != VIEW_CPU;
    if (analyses->ready.profile.frames.count > 0)
        ready_stacks_hand_over(&analyses->ready, common, &analyses->cpu);
    else
        attribution_run(common, needs(request, VIEW_CPU), &analyses->cpu);
    if (!request->only_stacks)
        TRY(threads_run(common, err, &analyses->threads));
    if (!request->only_stacks && !request->only_moment)
        gpu_call_times_run(common, &analyses->threads.runs, &analyses->gpu_calls);
    if (needs(request, VIEW_DISK))
        io_analysis_run(common, !request->only_stacks, request->view == VIEW_DISK, &analyses->io);
    if (!request->only_stacks)
        interrupt_times_run(common, &analyses->interrupts);
    if (needs(request, VIEW_WAIT) && !request->only_moment)
        TRY(run_waits(analyses, request, err));
    if (!request->only_stacks && !request->only_moment)
        TRY(run_gpu_queues(analyses, err));
    if (!request->only_stacks && !request->only_moment)
        TRY(run_frames(analyses, err));
    if (!request->only_stacks && !request->only_moment)
        TRY(run_gpu_memory(analyses, err));
    if (!request->only_stacks && !request->only_moment)
        TRY(run_hitches(analyses, err));
    if (request->only_moment)
        TRY(find_moment(analyses, request->moment, err));
    TRY(spill_check(&common->row_stacks, err));
    return trace_check(&analyses->trace, err);
}

void analyses_deinit(struct analyses *analyses)
{
    interrupt_times_deinit(&analyses->interrupts);
    gpu_call_times_deinit(&analyses->gpu_calls);
    thread_facts_deinit(&analyses->threads);
    ready_stacks_deinit(&analyses->ready);
    moment_deinit(&analyses->moment);
    analysis_deinit(&analyses->common);
    gpu_queues_deinit(&analyses->gpu_queues);
    gpu_executions_deinit(&analyses->gpu_executions);
    hitches_deinit(&analyses->hitches);
    io_facts_deinit(&analyses->io);
    gpu_frames_deinit(&analyses->frames);
    frame_totals_deinit(&analyses->frame_totals);
    gpu_memory_use_deinit(&analyses->gpu_memory);
    gpu_paging_deinit(&analyses->gpu_paging);
    waits_deinit(&analyses->waits);
    wait_totals_deinit(&analyses->wait_totals);
    if (analyses->trace.wanted != 0)
        trace_deinit(&analyses->trace);
}

const stack_weights *analyses_view(const struct analyses *analyses, enum trace_view view)
{
    switch (view) {
    case VIEW_WAIT:
        return &analyses->wait_totals.weights;

    case VIEW_DISK:
        return &analyses->io.weights;

    default:
        return analyses->trace.facts.has_periods ? &analyses->common.periods
                                                 : &analyses->common.stacks.weights;
    }
}
