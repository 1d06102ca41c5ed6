#include "index/identity.h"

#include "tests/unit/unit.h"

#define GUID "0123456789ABCDEF0123456789ABCDEF"
#define LOWER "0123456789abcdef0123456789abcdef"

static void check(const char *text, enum debug_id_kind kind, const char *canonical)
{
    struct debug_id id;
    assert_true(debug_id_parse(bytes_of(text), &id));
    assert_int_equal(id.kind, kind);
    assert_string_equal(id.text, canonical);
}

TEST(the_length_tells_the_kind)
{
    check(LOWER "A", DEBUG_ID_PDB, GUID "a");
    check(LOWER "1A", DEBUG_ID_PDB, GUID "1a");
    check(LOWER "FFFFFFFF", DEBUG_ID_PDB, GUID "ffffffff");
    check("{" LOWER "}00000001", DEBUG_ID_PDB, GUID "1");
    check(GUID "0000000A", DEBUG_ID_ELF, LOWER "0000000a");
    check(GUID, DEBUG_ID_ELF, LOWER);
    check(GUID GUID, DEBUG_ID_ELF, LOWER LOWER);
    check("DEADBEEF", DEBUG_ID_ELF, "deadbeef");
}

TEST(other_text_is_no_id)
{
    const char *const texts[] = {"", "abcdef", "abcdef012", "abcdefgh", (GUID GUID "00")};
    struct debug_id id;
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        assert_false(debug_id_parse(bytes_of(texts[i]), &id));
}

TEST(every_build_id_reads_back)
{
    uint8_t bytes[40];
    memset(bytes, 0xff, sizeof(bytes));
    for (size_t size = 1; size <= sizeof(bytes); size++) {
        struct debug_id id = debug_id_from_build_id((struct bytes){bytes, size});
        assert_int_equal(strspn(id.text, "f"), 2 * MIN(size, 32));
        check(id.text, DEBUG_ID_ELF, id.text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_length_tells_the_kind),
        cmocka_unit_test(other_text_is_no_id),
        cmocka_unit_test(every_build_id_reads_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
