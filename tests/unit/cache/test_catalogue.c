#include "base/memory.h"
#include "cache/catalogue.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <unistd.h>

#define MANY 2000

static struct error err;
static char *folder, *path;
static struct catalogue *catalogue;

static int set_up(__attribute__((unused)) void **state)
{
    folder = memory_copy_text("/tmp/symd-test-XXXXXX");
    if (!mkdtemp(folder))
        return -1;
    path = memory_printf("%s/catalogue", folder);
    return catalogue_open(path, &err, &catalogue) == STATUS_OK ? 0 : -1;
}

static int tear_down(__attribute__((unused)) void **state)
{
    catalogue_close(&catalogue);
    AUTO_FREE char *lock = memory_printf("%s-lock", path);
    int failed = unlink(lock) | unlink(path) | rmdir(folder);
    free(path);
    free(folder);
    return failed;
}

static void reopen(void)
{
    catalogue_close(&catalogue);
    assert_int_equal(catalogue_open(path, &err, &catalogue), STATUS_OK);
}

static void put(uint64_t key, int64_t time)
{
    catalogue_put(catalogue, &(struct module_key){0}, (struct cache_key){key, 0},
                  &(struct verdict){SYMBOLS_MALFORMED, QUALITY_NONE, time, key, {"cut short"}});
}

// The time of the key's verdict, or -1.
static int64_t get(uint64_t key)
{
    struct verdict verdict;
    if (!catalogue_get(catalogue, &(struct module_key){0}, (struct cache_key){key, 0}, &verdict))
        return -1;
    assert_int_equal(verdict.status, SYMBOLS_MALFORMED);
    assert_int_equal(verdict.asker, key);
    assert_string_equal(verdict.reason.message, "cut short");
    return verdict.time;
}

TEST(the_newest_verdict_is_seen_while_commits_go_on)
{
    for (int64_t time = 0; time < MANY; time++) {
        put((uint64_t)time % 7, time);
        assert_int_equal(get((uint64_t)time % 7), time);
    }
    assert_int_equal(get(7), -1);
}

TEST(verdicts_outlast_the_process)
{
    for (uint64_t key = 0; key < MANY; key++)
        put(key, 1);
    put(5, 2);
    reopen();
    for (uint64_t key = 0; key < MANY; key++)
        assert_int_equal(get(key), key == 5 ? 2 : 1);
}

static void assert_starts_afresh(void)
{
    reopen();
    assert_int_equal(get(1), -1);
    put(1, 2);
    reopen();
    assert_int_equal(get(1), 2);
}

TEST(a_cut_file_is_started_afresh)
{
    for (uint64_t key = 0; key < MANY; key++)
        put(key, 1);
    catalogue_close(&catalogue);
    struct stat facts;
    assert_int_equal(stat(path, &facts), 0);
    assert_int_equal(truncate(path, facts.st_size / 2), 0);
    assert_starts_afresh();
}

TEST(a_file_of_zeros_is_started_afresh)
{
    put(1, 1);
    catalogue_close(&catalogue);
    assert_int_equal(truncate(path, 0), 0);
    assert_int_equal(truncate(path, MIB), 0);
    assert_starts_afresh();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_newest_verdict_is_seen_while_commits_go_on, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(verdicts_outlast_the_process, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_cut_file_is_started_afresh, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_file_of_zeros_is_started_afresh, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
