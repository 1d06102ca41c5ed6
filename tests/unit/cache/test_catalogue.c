#include "base/memory.h"
#include "cache/catalogue.h"
#include "cache/database.h"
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

TEST(old_verdicts_are_pruned)
{
    put(1, 10);
    put(2, 20);
    reopen();
    catalogue_prune(catalogue, 15);
    reopen();
    assert_int_equal(get(1), -1);
    assert_int_equal(get(2), 20);
}

TEST(a_use_is_seen_at_once_and_written_later)
{
    int64_t before = wall_clock_now();
    catalogue_note_use(catalogue, "a.pdb/1");
    int64_t used = catalogue_last_use(catalogue, "a.pdb/1");
    assert_true(used >= before);
    reopen();
    assert_int_equal(catalogue_last_use(catalogue, "a.pdb/1"), used);
    assert_int_equal(catalogue_last_use(catalogue, "a.pdb/"), 0);
}

static void count_record(void *count, struct bytes key, struct bytes value)
{
    (void)key, (void)value;
    ++*(int *)count;
}

static int count_records(struct database *database, const char *prefix)
{
    int count = 0;
    database_read(database, bytes_of(prefix), count_record, &count);
    return count;
}

static void write_record(struct database *database, const char *key)
{
    struct database_change change = {0};
    buffer_add_text(&change.key, key);
    buffer_printf(&change.value, "%*s", 10000, "");
    assert_true(database_write(database, &(struct database_change *){&change}, 1));
    buffer_deinit(&change.key);
    buffer_deinit(&change.value);
}

TEST(a_full_map_is_survived)
{
    catalogue_close(&catalogue);
    struct database *database;
    assert_int_equal(unlink(path), 0);
    assert_int_equal(database_open(path, 1, 256 * KIB, &err, &database), STATUS_OK);
    for (int nth = 0; nth < 100; nth++) {
        AUTO_FREE char *key = memory_printf("key %d.", nth);
        write_record(database, key);
        assert_int_equal(count_records(database, key), 1);
    }
    assert_true(database_generation(database) > 1);
    database_close(database);
}

TEST(a_newer_format_is_refused_and_left_alone)
{
    catalogue_close(&catalogue);
    struct database *newer;
    assert_int_equal(database_open(path, CATALOGUE_VERSION + 1, MIB, &err, &newer), STATUS_OK);
    write_record(newer, "key");
    database_close(newer);

    assert_int_equal(catalogue_open(path, &err, &catalogue), STATUS_UNSUPPORTED);
    assert_non_null(strstr(err.message, "from a newer symd"));
    assert_int_equal(database_open(path, CATALOGUE_VERSION + 1, MIB, &err, &newer), STATUS_OK);
    assert_int_equal(count_records(newer, "key"), 1);
    database_close(newer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_newest_verdict_is_seen_while_commits_go_on, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(verdicts_outlast_the_process, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_cut_file_is_started_afresh, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_file_of_zeros_is_started_afresh, set_up, tear_down),
        cmocka_unit_test_setup_teardown(old_verdicts_are_pruned, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_use_is_seen_at_once_and_written_later, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_full_map_is_survived, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_newer_format_is_refused_and_left_alone, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
