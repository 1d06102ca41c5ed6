#include "base/durations.h"
#include "tests/unit/unit.h"

TEST(percentiles_are_exact)
{
    SCOPED(durations_deinit) struct durations durations = {0};
    assert_int_equal(durations_percentile(&durations, 50), 0);
    for (int64_t length = 1000; length > 0; length--)
        durations_add(&durations, length);
    durations_sort(&durations);
    assert_int_equal(durations_percentile(&durations, 0), 1);
    assert_int_equal(durations_percentile(&durations, 50), 500);
    assert_int_equal(durations_percentile(&durations, 99.9), 999);
    assert_int_equal(durations_percentile(&durations, 100), 1000);
}

TEST(a_long_series_is_sampled_evenly)
{
    SCOPED(durations_deinit) struct durations durations = {0};
    for (int64_t length = 1; length <= 1000000; length++)
        durations_add(&durations, length);
    durations_sort(&durations);
    assert_int_equal(durations.kept.count, DURATIONS_KEPT);
    assert_int_equal(durations.longest, 1000000);
    assert_int_equal(durations_mean(&durations), 500000);
    assert_in_range(durations_percentile(&durations, 50), 490000, 510000);
    assert_in_range(durations_percentile(&durations, 99), 988000, 992000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_are_exact),
        cmocka_unit_test(a_long_series_is_sampled_evenly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
