#include "base/map.h"
#include "tests/unit/unit.h"
#include "trace/gpu/span_index.h"

#define ROWS 30011

// Mostly short and in order, but a few reach far ahead or far back.
static struct span span_of(uint64_t row)
{
    int64_t time = (int64_t)row * 10;
    return (struct span){time - (row % 9001 == 9000 ? 80000 : 0),
                         time + (row % 20000 == 5 ? 250000 : (int64_t)(map_mix(row) % 30))};
}

TEST(finds_every_row_and_looks_at_few_others)
{
    SCOPED(span_index_deinit) struct span_index index = {0};
    assert_int_equal(span_index_next(&index, (struct span){0, 1}, 0), 0);
    for (uint64_t row = 0; row < ROWS; row++)
        span_index_add(&index, span_of(row));
    span_index_finish(&index);

    for (int64_t from = -640; from < ROWS * 11; from += 1280) {
        struct span span = {from, from + 700};
        uint64_t expected = 0, found = 0, visited = 0;
        for (uint64_t row = 0; row < ROWS; row++)
            expected += span_touches(span_of(row), span);
        SPAN_INDEX_FOR (row, &index, span) {
            found += span_touches(span_of(row), span);
            visited++;
        }
        assert_int_equal(found, expected);
        assert_in_range(visited, 0, 512);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_every_row_and_looks_at_few_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
