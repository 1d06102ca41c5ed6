#include "base/deadline.h"
#include "tests/unit/unit.h"

#include <limits.h>
#include <string.h>

TEST(durations_are_read_as_people_write_them)
{
    const struct {
        const char *text;
        int64_t duration;
    } cases[] = {
        {"0", 0},
        {"30", 30 * SECOND},
        {"0.3s", 300 * MILLISECOND},
        {" 1.5 MIN ", 90 * SECOND},
        {"250ms", 250 * MILLISECOND},
        {"2h", 2 * HOUR},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct error err;
        int64_t duration = -1;
        assert_int_equal(duration_parse(cases[i].text, &err, &duration), STATUS_OK);
        assert_int_equal(duration, cases[i].duration);
    }
}

TEST(a_bad_duration_is_quoted_in_the_error)
{
    const char *bad[] = {"", "ms", "-1s", "5 parsecs", "1,5s", "nan", "inf", "1e30h"};
    for (size_t i = 0; i < ARRAY_COUNT(bad); i++) {
        struct error err;
        int64_t duration;
        assert_int_equal(duration_parse(bad[i], &err, &duration), STATUS_USAGE);
        assert_non_null(strstr(err.message, bad[i]));
    }
}

TEST(time_left_is_never_negative_and_fits_an_int)
{
    assert_true(deadline_passed(deadline_in(-SECOND)));
    assert_int_equal(deadline_left_ms(deadline_in(-SECOND)), 0);
    assert_false(deadline_passed(deadline_in(HOUR)));
    assert_int_equal(deadline_left_ms(deadline_in(10000 * HOUR)), INT_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_are_read_as_people_write_them),
        cmocka_unit_test(a_bad_duration_is_quoted_in_the_error),
        cmocka_unit_test(time_left_is_never_negative_and_fits_an_int),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
