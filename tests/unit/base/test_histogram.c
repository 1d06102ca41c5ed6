#include "base/histogram.h"
#include "tests/unit/unit.h"

TEST(percentiles_are_close_at_every_scale)
{
    for (uint64_t value = 1; value < UINT64_C(1) << HISTOGRAM_VALUE_BITS; value += value / 7 + 1) {
        struct histogram histogram = {0};
        histogram_add(&histogram, 0);
        histogram_add(&histogram, value);
        histogram_add(&histogram, UINT64_MAX);
        assert_in_range(histogram_percentile(&histogram, 50), value - value / 64,
                        value + value / 64);
        assert_int_equal(histogram_percentile(&histogram, 1), 0);
        assert_int_equal(histogram_percentile(&histogram, 99), UINT64_MAX);
    }
}

TEST(equal_values_are_exact_after_a_merge)
{
    struct histogram all = {0}, part = {0};
    histogram_merge(&all, &part);
    assert_int_equal(histogram_percentile(&all, 50), 0);
    histogram_add(&part, 1000003);
    histogram_merge(&all, &part);
    histogram_merge(&all, &part);
    assert_int_equal(all.count, 2);
    assert_int_equal(histogram_percentile(&all, 50), 1000003);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_are_close_at_every_scale),
        cmocka_unit_test(equal_values_are_exact_after_a_merge),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
