#include "base/parallel.h"
#include "tests/unit/unit.h"

#include <stdatomic.h>
#include <stdlib.h>

#define ITEMS 20000

struct tally {
    atomic_int calls[ITEMS];
    atomic_bool busy[PARALLEL_MAX_THREADS];
    atomic_bool thread_number_wrong;
    unsigned thread_count;
};

static void count_call(void *context, size_t item, unsigned thread)
{
    struct tally *tally = context;
    if (thread >= tally->thread_count || atomic_exchange(&tally->busy[thread], true)) {
        tally->thread_number_wrong = true;
        return;
    }
    tally->calls[item]++;
    tally->busy[thread] = false;
}

TEST(each_item_is_done_once_at_any_thread_count)
{
    const char *settings[] = {"1", "2", "9"};
    for (size_t i = 0; i < ARRAY_COUNT(settings); i++) {
        setenv("SYMD_THREADS", settings[i], true);
        struct tally tally = {.thread_count = parallel_thread_count()};
        parallel_for(0, count_call, &tally);
        parallel_for(ITEMS, count_call, &tally);
        assert_false(tally.thread_number_wrong);
        for (size_t item = 0; item < ITEMS; item++)
            assert_int_equal(tally.calls[item], 1);
    }
}

static unsigned count_with(const char *setting)
{
    setenv("SYMD_THREADS", setting, true);
    return parallel_thread_count();
}

TEST(the_thread_count_stays_in_range)
{
    unsetenv("SYMD_THREADS");
    unsigned processors = parallel_thread_count();
    assert_int_equal(count_with("3"), 3);
    assert_int_equal(count_with("0"), 1);
    assert_int_equal(count_with("100000"), PARALLEL_MAX_THREADS);
    assert_int_equal(count_with("many"), processors);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_item_is_done_once_at_any_thread_count),
        cmocka_unit_test(the_thread_count_stays_in_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
