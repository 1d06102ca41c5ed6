#include "tests/unit/unit.h"
#include "trace/io_analysis.h"

#define SHORT_COUNT 5000 // Several blocks of them.
#define TRACE_END 100000

enum packet {
    LONG_WRITE = 1,
    SHORT_READ,
    NEVER_ENDS,
    END_IS_LOST,
};

static void start(struct trace *trace, int64_t time, enum packet packet)
{
    io_start(&trace->io.tables[IO_DISK], &trace->samples, time, packet,
             (struct io_record){.operation = IO_FLUSH});
}

static void end(struct trace *trace, struct span span, enum packet packet,
                enum io_operation operation)
{
    io_complete_on_disk(&trace->io, packet,
                        (struct io_record){.span = span, .operation = operation});
}

// The operations that were in flight, each by its first letter.
static void assert_found(struct analysis *analysis, struct io_facts *facts, struct span span,
                         const char *expected)
{
    AUTO_VECTOR io_requests found = {0};
    io_find(analysis, facts, IO_DISK, span, &found);
    assert_int_equal(found.count, strlen(expected));
    for (size_t i = 0; i < found.count; i++)
        assert_int_equal(io_operation_name(found.items[i].operation)[0], expected[i]);
}

TEST(requests_are_found_however_far_off_their_events_are)
{
    struct trace trace;
    trace_init(&trace);
    trace.facts.duration = TRACE_END;
    start(&trace, 1, END_IS_LOST);
    start(&trace, 2, NEVER_ENDS);
    for (int64_t time = 10; time <= 10L * SHORT_COUNT; time += 10)
        end(&trace, (struct span){time, time + 5}, SHORT_READ, IO_READ);
    end(&trace, (struct span){15, 60000}, LONG_WRITE, IO_WRITE);
    end(&trace, (struct span){70000, 70001}, END_IS_LOST, IO_READ);

    struct analysis analysis;
    struct io_facts facts = {0};
    struct trace_filter filter = TRACE_FILTER_ALL;
    analysis_init(&analysis, &trace, &filter, NULL);
    io_analysis_run(&analysis, true, false, &facts);

    assert_found(&analysis, &facts, (struct span){1, 2}, "");
    assert_found(&analysis, &facts, (struct span){10, 11}, "fr");
    assert_found(&analysis, &facts, (struct span){15, 16}, "fw");
    assert_found(&analysis, &facts, (struct span){30004, 30021}, "frrrw");
    assert_found(&analysis, &facts, (struct span){TRACE_END - 1, TRACE_END}, "f");
    io_facts_deinit(&facts);
    analysis_deinit(&analysis);
    trace_deinit(&trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(requests_are_found_however_far_off_their_events_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
