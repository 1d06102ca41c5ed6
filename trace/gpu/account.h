// Accounts for a stretch of a presenting thread's time: each moment is charged to one cause. While
// the thread waits for another, that one's time is charged in its place.
#pragma once

#include "trace/gpu/graphics_code.h"
#include "trace/gpu/scene.h"
#include "trace/io_analysis.h"
#include "trace/runs.h"
#include "trace/waits.h"

enum frame_cause {
    CAUSE_UNKNOWN,    // In an account, a wait that nothing explains, such as one for the display.
    CAUSE_OWN_CODE,   // Running, and not known to be in graphics code.
    CAUSE_DRIVER,     // Running in the graphics runtime, driver or kernel.
    CAUSE_INTERRUPTS, // Held up by DPCs and ISRs.
    CAUSE_NO_PROCESSOR,
    CAUSE_THREAD, // Waiting for another thread, which was running.
    CAUSE_IO,
    CAUSE_SLEEP,
    CAUSE_REST,     // Waiting for a message or for work, which makes a pause and no hitch.
    CAUSE_GPU,      // Waiting for the process's own GPU work, with more queued behind it.
    CAUSE_GPU_SYNC, // Blocked or polling until all of that work was done.
    CAUSE_GPU_RIVAL,
    CAUSE_PAGING,
    FRAME_CAUSE_COUNT,
};

/** The longest piece of the time that was charged to a cause. What is not known is 0. */
struct clue {
    int64_t length;
    uint32_t stack;   // Of `thread`. It is not kept.
    uint32_t thread;  // Whose time it was: the presenting thread, or one that it waited for.
    uint32_t rival;   // The process that had the GPU, or the thread that had the processor.
    uint32_t file;    // For io_file_name().
    uint64_t routine; // Of a DPC or an ISR, which ran at `time`.
    int64_t time;
    uint8_t io_layer, io_operation;
    uint32_t function; // Of the graphics kernel or the driver, if `has_function`.
    bool has_function, is_polling;
};

/** What tells when the thread ran. */
enum account_basis {
    BASIS_NONE,
    BASIS_SAMPLES,
    BASIS_SWITCHES,
};

struct account {
    int64_t times[FRAME_CAUSE_COUNT];
    struct clue clues[FRAME_CAUSE_COUNT];
    uint32_t wait_stack; // Of the presenting thread's longest wait. It is not kept.
    int64_t longest_wait;
    struct gpu_use gpu; // Over the whole stretch.
    enum account_basis basis;
    bool is_cut; // It took too many steps, so it proves nothing.
};

struct thread_sample {
    int64_t time;
    uint32_t stack;
    uint32_t graphics_entry; // As graphics_code_entry() gives it.
    bool is_in_interrupt;
};

typedef VECTOR(struct thread_sample) thread_samples;

/** What accounts are drawn from. It borrows the first four and `scene.all`; the rest start zeroed.
 */
struct accountant {
    struct analysis *analysis;
    struct runs *runs;
    struct waits *waits;
    struct io_facts *io;
    struct gpu_scene scene;

    struct graphics_code graphics;
    io_requests requests[IO_LAYER_COUNT]; // Of the stretch, in order of end.
    bool has_requests;
    gpu_found_calls calls;
    uint64_t steps_taken; // In all accounts.
    struct account *account;
    struct span span;
    int64_t usual; // The usual frame time.
    int64_t steps_left;
};

void accountant_deinit(struct accountant *accountant);

/** The work is bounded, however long the span is. The scene must have its process. */
void account_for(struct accountant *accountant, uint32_t thread, struct span span, int64_t usual,
                 struct account *account);

// The rest is for the files that do this work.

static inline bool accountant_steps(struct accountant *accountant)
{
    return --accountant->steps_left > 0;
}

static inline void account_charge(struct account *account, enum frame_cause cause, struct clue clue)
{
    account->times[cause] += clue.length;
    if (clue.length > account->clues[cause].length)
        account->clues[cause] = clue;
}

/**
 * Charges the part of a wait that the GPU explains, and returns its length. `has_end` says that the
 * thread is known to have gone on at the end of the span.
 */
int64_t account_gpu_wait(struct accountant *accountant, struct span span, bool has_end,
                         struct clue clue);

/** For a thread of which only the GPU and the calls into the graphics kernel can speak. */
void account_blindly(struct accountant *accountant, uint32_t thread, struct span span);

/** How much of one thread's runs was inside such calls. */
int64_t account_running_in_calls(struct accountant *accountant, const struct run *runs,
                                 size_t count);

/** Gives a clue the call in which its thread waited or worked, if any. */
void account_name_call(struct accountant *accountant, struct span span, bool is_waiting,
                       struct clue *clue);

/** Charges the DPCs and ISRs that ran on top of some runs, and returns their time. */
int64_t account_interrupts(struct accountant *accountant, const struct run *runs, size_t count);

/** Lists a thread's samples in order of time. */
void account_find_samples(struct accountant *accountant, uint32_t thread, struct span span,
                          thread_samples *samples);

/** Charges the time for which a thread ran. `own` is the cause of its own code. */
void account_running(struct accountant *accountant, uint32_t thread, int64_t running,
                     int64_t in_calls, const thread_samples *samples, enum frame_cause own);
