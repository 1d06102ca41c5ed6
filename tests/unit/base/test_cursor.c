#include "base/cursor.h"
#include "tests/unit/unit.h"

#define OVER(literal) cursor_over((struct bytes){(const uint8_t *)(literal), sizeof(literal) - 1})

TEST(fields_are_little_endian_at_any_alignment)
{
    struct cursor c = OVER("\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0e\x0f");
    assert_int_equal(cursor_u8(&c), 0x01);
    assert_int_equal(cursor_u16(&c), 0x0302);
    assert_int_equal(cursor_pointer(&c, 4), 0x07060504);
    assert_int_equal(cursor_pointer(&c, 8), 0x0f0e0d0c0b0a0908);
    assert_int_equal(cursor_left(&c), 0);
    assert_false(c.overrun);
}

TEST(an_overrun_yields_zero_and_sticks)
{
    struct cursor c = OVER("abc");
    assert_int_equal(cursor_u32(&c), 0);
    assert_int_equal(cursor_u8(&c), 0);
    assert_int_equal(cursor_rest(&c).size, 0);
    assert_true(c.overrun);
}

TEST(a_huge_size_does_not_wrap)
{
    struct cursor c = OVER("abc");
    assert_int_equal(cursor_bytes(&c, UINT64_MAX).size, 0);
    assert_true(c.overrun);
}

TEST(no_bytes_can_be_read_from)
{
    struct cursor c = cursor_over((struct bytes){0});
    assert_int_equal(cursor_string(&c).size, 0);
    assert_true(c.overrun);
}

TEST(a_string_needs_its_terminator)
{
    struct cursor c = OVER("ab\0\0cd");
    assert_true(bytes_equal(cursor_string(&c), bytes_of("ab")));
    assert_int_equal(cursor_string(&c).size, 0);
    assert_false(c.overrun);
    assert_int_equal(cursor_string(&c).size, 0);
    assert_true(c.overrun);
}

TEST(utf16_ends_at_a_whole_zero_unit)
{
    struct cursor c = OVER("a\0\0b\0\0c\0\0");
    assert_int_equal(cursor_utf16(&c).size, 4);
    assert_false(c.overrun);
    assert_int_equal(cursor_utf16(&c).size, 0);
    assert_true(c.overrun);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_are_little_endian_at_any_alignment),
        cmocka_unit_test(an_overrun_yields_zero_and_sticks),
        cmocka_unit_test(a_huge_size_does_not_wrap),
        cmocka_unit_test(no_bytes_can_be_read_from),
        cmocka_unit_test(a_string_needs_its_terminator),
        cmocka_unit_test(utf16_ends_at_a_whole_zero_unit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
