#include "trace/perf/machine.h"

#include "base/deadline.h"

#include <sys/stat.h>
#include <sys/utsname.h>

// perf's clock is not corrected as the monotonic one is.
#define CLOCK_DRIFT (10 * SECOND)

struct perf_machine perf_machine_of(struct perf_decoder *decoder, const struct trace_file *file)
{
    struct stat facts = {0};
    struct utsname system = {0};
    fstat(file->fd, &facts);
    uname(&system);
    // A copy of the file has a later time than the recording. If that was made since the boot, its
    // own clock tells when; if not, this bound is the looser one.
    int64_t by_file = perf_nanoseconds(facts.st_mtim) - decoder->now;
    int64_t by_boot = wall_clock_now() - monotonic_now() + (int64_t)decoder->first_time;
    const char *host = decoder->header->host;
    return (struct perf_machine){
        .decoder = decoder,
        .started_at = decoder->first_time ? MIN(by_file, by_boot + CLOCK_DRIFT) : by_file,
        .owner = facts.st_uid,
        .is_other_host = host && strcmp(host, system.nodename) != 0,
    };
}
