#include "cli/announcer.h"

// A shorter trace is read to its end first, so that its modules go out in their exact order.
#define LOOK_INTERVAL (250 * MILLISECOND)
#define SEND_TIMEOUT_MS 250

void announcer_init(struct announcer *announcer, struct symd_client *client)
{
    *announcer = (struct announcer){.client = client, .next_look = deadline_in(LOOK_INTERVAL)};
    hot_modules_init(&announcer->hot);
}

void announcer_deinit(struct announcer *announcer)
{
    if (announcer->is_sending)
        pthread_join(announcer->sender, NULL);
    module_batch_deinit(&announcer->batch);
    hot_modules_deinit(&announcer->hot);
}

static void *send_batch(void *argument)
{
    const struct announcer *announcer = argument;
    // If this fails, so will the request for names, which then says why.
    symd_announce(announcer->client, announcer->batch.modules.items, announcer->batch.modules.count,
                  SEND_TIMEOUT_MS);
    return NULL;
}

void announcer_poll(struct announcer *announcer, struct trace *trace,
                    const struct trace_filter *filter, struct trace_input *input)
{
    if (!deadline_passed(announcer->next_look))
        return;
    announcer->next_look = deadline_in(LOOK_INTERVAL);
    if (announcer->is_sending && pthread_tryjoin_np(announcer->sender, NULL) != 0)
        return;
    announcer->is_sending = false;

    size_t first_new = announcer->hot.profile.modules.count;
    if (!hot_modules_update(&announcer->hot, trace, filter))
        return;
    module_batch_deinit(&announcer->batch);
    for (size_t module = first_new; module < announcer->hot.frames.count; module++) {
        if (stack_module_has_key(&announcer->hot.profile.modules.items[module]))
            module_batch_add(&announcer->batch, &announcer->hot.profile, (uint32_t)module,
                             announcer->hot.frames.items[module], input);
    }
    announcer->is_sending = pthread_create(&announcer->sender, NULL, send_batch, announcer) == 0;
}
