// The lines that `perf script` writes. Any field may be absent, since its -F option chooses them.
#pragma once

#include "base/bytes.h"

#define SCRIPT_NO_ID UINT32_MAX

/** A sample's first line: "comm pid/tid [cpu] time: period event: ..." */
struct script_header {
    struct bytes comm, event;
    struct bytes frame; // The sampled address and its names, if they are on this line.
    uint32_t pid, tid;  // A lone number is the tid.
    int64_t time;
    uint64_t period;
    bool has_time, has_period;
    bool is_certain; // A name alone can be a header, so any text may be taken for one.
    bool is_sample;  // Not one of the other records that perf can show.
};

struct script_header script_header_parse(struct bytes line);

/** "address symbol+0xoffset (file)". What perf does not know, or was not asked for, is empty. */
struct script_frame {
    uint64_t address;
    struct bytes symbol, module;
    bool has_file_field, is_inlined;
};

MUST_USE bool script_frame_parse(struct bytes line, struct script_frame *frame);

/** The line under a frame with -F +srcline: "file:line", or something that tells neither. */
struct script_source {
    struct bytes file;
    uint32_t line;
    bool is_inlined;
};

struct script_source script_source_parse(struct bytes line);
