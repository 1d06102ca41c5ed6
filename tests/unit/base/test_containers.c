#include "base/buffer.h"
#include "base/pool.h"
#include "tests/unit/unit.h"

#include <stdalign.h>

TEST(arena_blocks_are_zeroed_aligned_and_apart)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    uint8_t *blocks[400];
    for (size_t i = 0; i < ARRAY_COUNT(blocks); i++) {
        size_t size = 1 + i * 67;
        assert_string_equal(arena_text(&arena, bytes_of("odd!")), "odd!");
        blocks[i] = ARENA_ARRAY(&arena, uint8_t, size);
        assert_int_equal((uintptr_t)blocks[i] % alignof(max_align_t), 0);
        assert_int_equal(blocks[i][0] | blocks[i][size - 1], 0);
        memset(blocks[i], (uint8_t)i, size);
    }
    for (size_t i = 0; i < ARRAY_COUNT(blocks); i++) {
        assert_int_equal(blocks[i][0], (uint8_t)i);
        assert_int_equal(blocks[i][i * 67], (uint8_t)i);
    }
    assert_string_equal(arena_printf(&arena, "%s-%d", "a", 12), "a-12");
}

TEST(a_buffer_formats_numbers_at_their_limits)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    assert_string_equal(buffer_text(&text), "");
    const uint64_t values[] = {0, 10, UINT64_MAX};
    for (size_t i = 0; i < ARRAY_COUNT(values); i++) {
        buffer_add_decimal(&text, values[i]);
        buffer_add_u8(&text, '=');
        buffer_add_hex(&text, values[i]);
        buffer_printf(&text, "%c", ' ');
    }
    assert_string_equal(buffer_text(&text),
                        "0=0x0 10=0xa 18446744073709551615=0xffffffffffffffff ");
}

TEST(a_vector_may_push_its_own_item_as_it_grows)
{
    AUTO_VECTOR VECTOR(int) numbers = {0};
    VECTOR_PUSH(&numbers, 3);
    for (int i = 1; i < 1000; i++)
        VECTOR_PUSH(&numbers, numbers.items[0]);
    VECTOR_PAD_TO(&numbers, 5000);
    VECTOR_PAD_TO(&numbers, 10);
    int sum = 0;
    VECTOR_FOR (number, &numbers)
        sum += *number;
    assert_int_equal(numbers.count, 5000);
    assert_int_equal(sum, 3000);
}

TEST(a_map_agrees_with_an_array_through_puts_and_removals)
{
    SCOPED(map_deinit) struct map map = {0};
    uint32_t model[500] = {0};
    map_remove(&map, 0);
    for (uint32_t step = 1; step <= 100000; step++) {
        uint64_t key = map_mix(step) % ARRAY_COUNT(model);
        assert_int_equal(map_get(&map, key), model[key]);
        model[key] = step % 3 == 0 ? 0 : step;
        if (model[key] != 0)
            map_put(&map, key, step);
        else
            map_remove(&map, key);
    }
    size_t count = 0;
    for (size_t key = 0; key < ARRAY_COUNT(model); key++)
        count += model[key] != 0;
    assert_int_equal(map.count, count);
}

TEST(a_map_keeps_the_first_value_offered)
{
    SCOPED(map_deinit) struct map map = {0};
    assert_int_equal(map_get_or_put(&map, UINT64_MAX, 1), 1);
    assert_int_equal(map_get_or_put(&map, UINT64_MAX, 2), 1);
}

TEST(a_pool_numbers_strings_in_order_of_first_sight)
{
    SCOPED(pool_deinit) struct pool pool = {0};
    assert_int_equal(pool_intern(&pool, (struct bytes){0}), 0);
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t id = 1; id <= 5000; id++) {
            AUTO_FREE char *name = memory_printf("name %u", id);
            assert_int_equal(pool_intern(&pool, bytes_of(name)), id);
        }
    }
    assert_int_equal(pool_id_limit(&pool), 5001);
    assert_string_equal(pool_text(&pool, 0), "");
    assert_string_equal(pool_text(&pool, 17), "name 17");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arena_blocks_are_zeroed_aligned_and_apart),
        cmocka_unit_test(a_buffer_formats_numbers_at_their_limits),
        cmocka_unit_test(a_vector_may_push_its_own_item_as_it_grows),
        cmocka_unit_test(a_map_agrees_with_an_array_through_puts_and_removals),
        cmocka_unit_test(a_map_keeps_the_first_value_offered),
        cmocka_unit_test(a_pool_numbers_strings_in_order_of_first_sight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
