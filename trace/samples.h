// CPU samples, and the joining of stacks to them. Feed the events in time order.
//
// A stack comes after its sample, in a kernel half and a user half, each as frames or as a key.
// The user half is written when the thread next leaves the kernel, which can be many seconds and
// samples later. It bears the time of the first event that wanted it, and serves all since.
//
// Other events, such as context switches, claim the stack that may follow them. One that gets a
// stack becomes a row among the samples, since they share user halves.
//
// Samples spill to disk; only the distinct halves stay in memory.
#pragma once

#include "base/bytes.h"
#include "stacks/trie.h"
#include "trace/stack_keys.h"

#define MOST_SAMPLES (INT32_MAX / 2)
#define LONGEST_SAMPLE_PERIOD ((UINT64_C(1) << 40) - 1)

enum sample_flag {
    SAMPLE_IN_KERNEL = 1,
    SAMPLE_IN_DPC = 2,
    SAMPLE_IN_ISR = 4,
    SAMPLE_IS_CLAIM = 8,      // The row is no sample, and has no address.
    SAMPLE_IS_TRUNCATED = 16, // The reader knows that the outer frames are missing.
};

struct sample {
    int64_t time;
    uint64_t address;
    uint32_t thread;
    uint32_t previous;               // One more than the number of the thread's sample before.
    uint32_t kernel_half, user_half; // For samples_stack().
    uint16_t cpu;
    uint8_t flags;
    uint64_t period : 40; // How many of the sampled event it stands for, if the trace has periods.
};

/** Addresses as the trace holds them, innermost first. */
struct recorded_frames {
    struct bytes bytes;
    uint8_t pointer_size;
    bool is_kernel;
};

/** Half of a stack: frames, or if there are none a key. */
struct stack_half {
    struct recorded_frames frames;
    uint64_t key;
};

/** A row's number plus one, or 0 for no stack. analysis_stack() turns it into a stack. */
typedef uint32_t stack_ticket;

/** Where the ticket goes if a stack comes that bears `time`. */
struct stack_claim {
    int64_t time;
    struct spill *table;
    uint64_t record;
    uint16_t offset; // Of the stack_ticket in the record.
    uint8_t flags;   // SAMPLE_IN_DPC or SAMPLE_IN_ISR, if the event says so.
};

struct newest_sample {
    int64_t time;
    uint32_t number; // One more than it; 0 if the thread has none.
};

struct samples {
    struct spill rows;
    uint64_t count;              // Of the rows that are samples.
    struct stack_trie fragments; // The halves. A node's frame is an address.
    struct stack_keys keys;
    VECTOR(struct newest_sample) newest_of_thread;
    VECTOR(struct stack_claim) claim_of_thread, claim_of_cpu;
    struct recent_fragment *recent;
    uint64_t steps_left; // For walks along a thread's samples, which so stay linear in all.
    uint64_t duplicates; // Samples that two of the trace's files both hold.
};

void samples_init(struct samples *samples);
void samples_deinit(struct samples *samples);

/** Fails if the scratch file did, or past MOST_SAMPLES. */
MUST_USE enum status samples_check(const struct samples *samples, struct error *err);

void samples_add(struct samples *samples, struct sample sample);

/** For a sample that comes with its stack: the value of one of its halves. There must be frames. */
uint32_t samples_intern(struct samples *samples, struct recorded_frames frames);

/** Each replaces the last such claim. The second is for events that do not name their thread. */
void samples_claim_for_thread(struct samples *samples, uint32_t thread, struct stack_claim claim);
void samples_claim_for_cpu(struct samples *samples, uint16_t cpu, struct stack_claim claim);

/** Gives a half to the rows of `thread` that it serves. `time` is the one that it bears. */
void samples_add_half(struct samples *samples, uint32_t thread, uint16_t cpu, int64_t time,
                      const struct stack_half *half);

void samples_define_key(struct samples *samples, uint64_t key, struct recorded_frames frames);

/** Moves the newest sample of thread `from` to thread `to`, if it was taken at `time`. */
void samples_move_newest(struct samples *samples, int64_t time, uint32_t from, uint32_t to);

static inline struct sample samples_get(struct samples *samples, uint64_t number)
{
    return *(const struct sample *)spill_read(&samples->rows, number);
}

/** Nodes of `fragments`; 0 for a half that is missing, or whose key cannot be resolved. */
struct sample_stack {
    uint32_t kernel, user;
};

struct sample_stack samples_stack(struct samples *samples, const struct sample *sample);
