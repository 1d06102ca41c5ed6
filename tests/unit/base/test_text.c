#include "base/json.h"
#include "base/text.h"
#include "tests/unit/unit.h"

#define BYTES(literal) ((struct bytes){(const uint8_t *)(literal), sizeof(literal) - 1})
#define BAD "\xef\xbf\xbd"

static void assert_becomes(void (*add)(struct buffer *, struct bytes), struct bytes input,
                           const char *expected)
{
    SCOPED(buffer_deinit) struct buffer out = {0};
    add(&out, input);
    assert_string_equal(buffer_text(&out), expected);
}

TEST(names_are_trimmed_split_and_compared)
{
    assert_true(bytes_equal(text_trim(BYTES(" \ta b\r\n")), BYTES("a b")));
    assert_int_equal(text_trim(BYTES("  ")).size, 0);
    assert_true(bytes_equal(text_base_name(BYTES("C:\\a/b\\c.pdb")), BYTES("c.pdb")));
    assert_int_equal(text_base_name(BYTES("a/")).size, 0);
    assert_true(text_ends_with_any_case(BYTES("trace.ETL"), ".etl"));
    assert_false(text_ends_with_any_case(BYTES("etl"), ".etl"));
    assert_true(text_equal_any_case(BYTES("NtDll"), "ntdll"));
    assert_false(text_equal_any_case(BYTES("wntdll"), "ntdll"));
    assert_becomes(text_add_lower, BYTES("AbÉ"), "abÉ");
}

TEST(a_number_must_fill_its_text_and_fit)
{
    uint64_t value = 0;
    assert_true(text_parse_decimal(BYTES("18446744073709551615"), &value));
    assert_int_equal(value, UINT64_MAX);
    assert_true(text_parse_hex(BYTES("0XaF"), &value));
    assert_int_equal(value, 0xaf);
    const char *neither[] = {"", "0x", "-1", " 1", "1 ", "g", "@", "18446744073709551616"};
    for (size_t i = 0; i < ARRAY_COUNT(neither); i++) {
        assert_false(text_parse_decimal(bytes_of(neither[i]), &value));
        assert_false(text_parse_hex(bytes_of(neither[i]), &value));
    }
    assert_false(text_parse_decimal(BYTES("1a"), &value));
}

TEST(utf16_survives_lone_surrogates_and_odd_sizes)
{
    assert_becomes(text_add_utf16, BYTES("a\0\xe9\0\x3d\xd8\x00\xde"), "aé😀");
    assert_becomes(text_add_utf16, BYTES("\x3d\xd8z\0"), BAD "z");
    assert_becomes(text_add_utf16, BYTES("\x00\xdez\0"), BAD "z");
    assert_becomes(text_add_utf16, BYTES("z\0\x3d\xd8"), "z" BAD);
    assert_becomes(text_add_utf16, BYTES("z\0y"), "z");
}

TEST(clean_text_cannot_steer_a_terminal)
{
    assert_becomes(text_add_clean, BYTES("plain ~ 日本"), "plain ~ 日本");
    assert_becomes(text_add_clean, BYTES("\x1b[m\n\t\0\x7f"), BAD "[m" BAD BAD BAD BAD);
    assert_becomes(text_add_clean, BYTES("\xc2\x9b|\xe2\x80\x8f|\xe2\x80\xa8"),
                   BAD "|" BAD "|" BAD);
    assert_becomes(text_add_clean, BYTES("\xff|\xe6\x97"), BAD "|" BAD);
}

TEST(width_counts_columns)
{
    assert_int_equal(text_width(BYTES("a日e\xcc\x81")), 4);
    assert_true(bytes_equal(text_fit(BYTES("a日本"), 4), BYTES("a日")));
    assert_int_equal(text_fit(BYTES("日"), 1).size, 0);
}

TEST(json_is_escaped_and_keeps_every_digit)
{
    SCOPED(buffer_deinit) struct buffer out = {0};
    SCOPED(json_writer_destroy) struct json_writer *json = json_writer_create(&out);
    json_open_object(json, NULL);
    json_text(json, "te\"xt", "a\\b\xff");
    json_open_array(json, "list");
    json_count(json, NULL, UINT64_MAX);
    json_real(json, NULL, 1.0 / 3, 3);
    json_bool(json, NULL, true);
    json_null(json, NULL);
    json_close_array(json);
    json_close_object(json);
    assert_string_equal(buffer_text(&out), "{\"te\\\"xt\":\"a\\\\b" BAD
                                           "\",\"list\":[18446744073709551615,0.333,true,null]}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_trimmed_split_and_compared),
        cmocka_unit_test(a_number_must_fill_its_text_and_fit),
        cmocka_unit_test(utf16_survives_lone_surrogates_and_odd_sizes),
        cmocka_unit_test(clean_text_cannot_steer_a_terminal),
        cmocka_unit_test(width_counts_columns),
        cmocka_unit_test(json_is_escaped_and_keeps_every_digit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
