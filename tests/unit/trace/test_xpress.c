#include "trace/etl/xpress.h"

#include "base/memory.h"
#include "tests/unit/unit.h"

// Expands in blocks of exactly the promised size, so that ASan sees any access past the slack.
static uint8_t *expand(const uint8_t *packed, size_t packed_size, size_t size)
{
    AUTO_FREE uint8_t *in = NEW_ARRAY(uint8_t, packed_size + XPRESS_SLACK);
    memcpy(in, packed, packed_size);
    uint8_t *out = NEW_ARRAY(uint8_t, size + XPRESS_SLACK);
    if (xpress_expand((struct bytes){in, packed_size}, out, size))
        return out;
    free(out);
    return NULL;
}

TEST(a_match_repeats_its_source_at_every_short_distance)
{
    for (unsigned distance = 1; distance < 32; distance++) {
        // The literals, then one match of 7 + 15 + 100 + 3 bytes.
        uint8_t packed[48] = {0};
        store_u32(packed, 1U << (31 - distance));
        for (unsigned i = 0; i < distance; i++)
            packed[4 + i] = (uint8_t)('A' + i);
        store_u32(packed + 4 + distance, ((distance - 1) << 3 | 7) | 15 << 16 | 100 << 24);

        AUTO_FREE uint8_t *out = expand(packed, 8 + distance, distance + 125);
        assert_non_null(out);
        for (unsigned i = 0; i < distance + 125; i++)
            assert_int_equal(out[i], 'A' + i % distance);
    }
}

TEST(a_match_before_the_start_is_refused)
{
    static const uint8_t packed[] = {0, 0, 0, 0x40, 'a', 0x08, 0};
    assert_null(expand(packed, sizeof(packed), 4));
}

TEST(a_stream_that_ends_early_is_refused)
{
    static const uint8_t packed[] = {0, 0, 0, 0, 'a', 'b', 'c'};
    AUTO_FREE uint8_t *whole = expand(packed, sizeof(packed), 3);
    assert_memory_equal(whole, "abc", 3);
    assert_null(expand(packed, sizeof(packed), 4));
}

TEST(noise_stays_within_its_buffers)
{
    unsigned seed = 1, refused = 0;
    for (int round = 0; round < 20000; round++) {
        uint8_t packed[64];
        for (size_t i = 0; i < sizeof(packed); i++)
            packed[i] = (uint8_t)(rand_r(&seed) % 3 ? rand_r(&seed) % 8 : rand_r(&seed) | 0xf7);
        AUTO_FREE uint8_t *out =
            expand(packed, (size_t)rand_r(&seed) % sizeof(packed), (size_t)rand_r(&seed) % 200);
        refused += !out;
    }
    assert_in_range(refused, 1, 19999);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_match_repeats_its_source_at_every_short_distance),
        cmocka_unit_test(a_match_before_the_start_is_refused),
        cmocka_unit_test(a_stream_that_ends_early_is_refused),
        cmocka_unit_test(noise_stays_within_its_buffers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
