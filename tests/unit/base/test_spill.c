#include "base/spill.h"

#include "tests/unit/unit.h"

#include <stdlib.h>
#include <string.h>

#define RECORDS 1000

static void fill(struct spill *spill)
{
    spill_init(spill, sizeof(uint64_t), 3, 2);
    for (uint64_t i = 0; i < RECORDS; i++)
        *(uint64_t *)spill_append(spill) = i;
}

TEST(records_keep_their_changes_through_the_file)
{
    SCOPED(spill_deinit) struct spill spill;
    fill(&spill);
    for (uint64_t i = 0; i < RECORDS; i++) {
        *(uint64_t *)spill_change(&spill, i * 37 % RECORDS) += RECORDS;
        *(uint64_t *)spill_append(&spill) = 2 * (uint64_t)RECORDS + i;
    }
    for (uint64_t i = 0; i < 2 * (uint64_t)RECORDS; i++)
        assert_int_equal(*(const uint64_t *)spill_read(&spill, i), RECORDS + i);
    struct error err;
    assert_int_equal(spill_check(&spill, &err), STATUS_OK);
}

TEST(a_scratch_file_that_cannot_be_made_is_reported)
{
    setenv("TMPDIR", "/nonexistent", true);
    SCOPED(spill_deinit) struct spill spill;
    fill(&spill);
    unsetenv("TMPDIR");
    struct error err;
    assert_int_equal(spill_check(&spill, &err), STATUS_SYSTEM);
    assert_non_null(strstr(err.message, "/nonexistent"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_keep_their_changes_through_the_file),
        cmocka_unit_test(a_scratch_file_that_cannot_be_made_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
