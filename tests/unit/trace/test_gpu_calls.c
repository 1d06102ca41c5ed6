#include "tests/unit/unit.h"
#include "trace/gpu/calls.h"

enum {
    RENDER = 1,
    OTHER = 2
};
enum {
    LOCK = 2011,
    PRESENT = 2020,
    DPC = 4013,
    DDI_PRESENT = 5031,
    NOTIFY_DPC = 5043
};

static void start(struct gpu_calls *calls, uint32_t thread, uint32_t function, int64_t time)
{
    gpu_calls_start(
        calls, (struct gpu_call){{time, time}, thread, function, .in_interrupt = function == DPC});
}

static void stop(struct gpu_calls *calls, uint32_t thread, uint32_t function, int64_t time)
{
    gpu_calls_stop(calls, (struct gpu_call){{time, time}, thread, .function = function});
}

TEST(a_search_finds_the_calls_around_a_span)
{
    SCOPED(gpu_calls_deinit) struct gpu_calls calls;
    gpu_calls_init(&calls);
    for (int64_t outer = 0; outer < 30000; outer += 10000) {
        start(&calls, RENDER, PRESENT, outer);
        for (int64_t time = outer + 10; time < outer + 9000; time += 10) {
            start(&calls, RENDER, DDI_PRESENT, time);
            start(&calls, OTHER, LOCK, time);
            start(&calls, RENDER, DPC, time + 1);
            start(&calls, RENDER, NOTIFY_DPC, time + 2);
            stop(&calls, RENDER, NOTIFY_DPC, time + 3);
            stop(&calls, RENDER, DPC, time + 4);
            stop(&calls, OTHER, LOCK, time + 5);
            stop(&calls, RENDER, DDI_PRESENT, time + 8);
        }
        stop(&calls, RENDER, PRESENT, outer + 9500);
    }

    AUTO_VECTOR gpu_found_calls found = {0};
    gpu_calls_during(&calls, RENDER, (struct span){10100, 10115}, &found);
    assert_int_equal(found.count, 3);
    const int64_t expected[][4] = {
        {10000, 0, 2, PRESENT}, {10110, 1, 2, DDI_PRESENT}, {10100, 1, 5, DDI_PRESENT}};
    for (size_t i = 0; i < found.count; i++) {
        assert_int_equal(found.items[i].span.from, expected[i][0]);
        assert_int_equal(found.items[i].depth, expected[i][1]);
        assert_int_equal(found.items[i].exclusive, expected[i][2]);
        assert_int_equal(found.items[i].function, expected[i][3]);
    }
    gpu_calls_during(&calls, RENDER, (struct span){9500, 10000}, &found);
    assert_int_equal(found.count, 0);
    gpu_calls_during(&calls, 99, (struct span){0, 30000}, &found);
    assert_int_equal(found.count, 0);
}

TEST(a_block_names_its_call)
{
    SCOPED(gpu_calls_deinit) struct gpu_calls calls;
    gpu_calls_init(&calls);
    gpu_calls_block(&calls, 1, RENDER, 5);
    start(&calls, RENDER, LOCK, 10);
    gpu_calls_block(&calls, 11, OTHER, 6);
    gpu_calls_block(&calls, 12, RENDER, 7);

    AUTO_VECTOR gpu_found_blocks found = {0};
    gpu_blocks_during(&calls, RENDER, (struct span){5, 20}, &found);
    assert_int_equal(found.count, 1);
    assert_int_equal(found.items[0].reason, 7);
    assert_int_equal(found.items[0].function, LOCK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_search_finds_the_calls_around_a_span),
        cmocka_unit_test(a_block_names_its_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
