// What the parts of libsymd share. Nothing here is for its users.
#pragma once

#include "base/environment.h"
#include "client/symd.h"
#include "wire/local.h"

#include <stdatomic.h>

#define CLIENT_NO_MEMORY "this process lacks the memory for the batch; ask for fewer addresses"

struct symd_client {
    struct arena arena;
    struct symd_options options; // With its text resolved and copied.
    struct environment environment;
    struct local_build build;
    uint64_t asker;
    atomic_bool build_is_settled; // Only once is a daemon replaced, so two builds cannot fight.
    atomic_bool has_warned;
};
