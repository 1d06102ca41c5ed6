// Tells the daemon of a long trace's busy modules while the trace is still being read, so that
// downloads and reading overlap. The reader never waits for the daemon.
#pragma once

#include "base/deadline.h"
#include "cli/module_batch.h"
#include "trace/hot_modules.h"

#include <pthread.h>

struct announcer {
    struct symd_client *client;
    struct hot_modules hot;
    struct deadline next_look;
    struct module_batch batch; // The sending thread's, while there is one.
    pthread_t sender;
    bool is_sending;
};

void announcer_init(struct announcer *announcer, struct symd_client *client);

/** Waits a fraction of a second at most, for an announcement that is on its way. */
void announcer_deinit(struct announcer *announcer);

/** Call it often while reading. */
void announcer_poll(struct announcer *announcer, struct trace *trace,
                    const struct trace_filter *filter, struct trace_input *input);
