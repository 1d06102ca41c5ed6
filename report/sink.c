#include "report/sink.h"

#include "base/file.h"

void report_sink_flush(struct report_sink *sink)
{
    if (sink->status == STATUS_OK)
        sink->status = file_write(sink->fd, buffer_bytes(&sink->pending), &sink->error);
    sink->pending.size = 0;
}

enum status report_sink_finish(struct report_sink *sink, struct error *err)
{
    report_sink_flush(sink);
    buffer_deinit(&sink->pending);
    if (sink->status != STATUS_OK)
        *err = sink->error;
    return sink->status;
}
