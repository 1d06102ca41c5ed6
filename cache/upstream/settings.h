// How sources are asked. conf/symd.conf explains each setting.
#pragma once

#include "cache/upstream/rules.h"

struct transfer_limits {
    int64_t connect_time;    // To look up the host, connect and agree on TLS.
    int64_t first_byte_time; // From the request to the start of the reply.
    int64_t low_speed_time;  // Each such span of the reply must average `low_speed`.
    uint64_t low_speed;      // In bytes a second.
    uint64_t file_size;
    uint64_t per_server;    // Transfers at once.
    uint64_t tries;         // Of a request that meets a passing fault.
    int64_t back_off;       // Before the second try. It doubles with each further one.
    int64_t set_aside_time; // For which a dead server is not asked, the first time.
};

struct source_settings {
    int64_t miss_expiry, bad_file_expiry;
    int64_t folder_timeout;
    struct transfer_limits transfer;
    const struct rule *rules; // Last, since all that comes before it is plain numbers.
};
