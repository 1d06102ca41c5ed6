#include "base/file.h"
#include "tests/unit/unit.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static struct error err;

// The tests run in a folder of their own, so they use relative paths.
static char folder[] = "/tmp/symd-test-XXXXXX";

static int enter_folder(__attribute__((unused)) void **state)
{
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk)
{
    (void)facts, (void)kind, (void)walk;
    return remove(path);
}

static int remove_folder(__attribute__((unused)) void **state)
{
    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static enum status try_to_open(const char *path)
{
    AUTO_CLOSE int fd = -1;
    uint64_t size;
    return file_open_regular(path, &err, &fd, &size);
}

TEST(only_a_regular_file_is_opened)
{
    assert_int_equal(mkfifo("fifo", 0600), 0);
    assert_int_equal(try_to_open("fifo"), STATUS_UNSUPPORTED);
    assert_int_equal(try_to_open("."), STATUS_UNSUPPORTED);
    assert_int_equal(try_to_open("fifo/below"), STATUS_NOT_FOUND);
    assert_int_equal(try_to_open("absent"), STATUS_NOT_FOUND);
    error_prefix(&err, "step %d", 1);
    assert_string_equal(err.message, "step 1: cannot open absent: No such file or directory");
}

TEST(a_file_has_its_name_only_once_committed)
{
    SCOPED(tempfile_discard) struct tempfile file = TEMPFILE_NONE;
    assert_int_equal(tempfile_open(".", &err, &file), STATUS_OK);
    assert_int_equal(file_write(file.fd, bytes_of("whole"), &err), STATUS_OK);
    assert_int_equal(try_to_open("final"), STATUS_NOT_FOUND);
    assert_int_equal(tempfile_commit(&file, "final", &err), STATUS_OK);
    tempfile_discard(&file);

    int fd = -1;
    uint64_t size = 0;
    SCOPED(file_unmap) struct bytes mapping = {0};
    assert_int_equal(file_open_regular("final", &err, &fd, &size), STATUS_OK);
    assert_int_equal(file_map(fd, &err, &mapping), STATUS_OK);
    file_close(&fd);
    assert_int_equal(size, 5);
    assert_true(bytes_equal(mapping, bytes_of("whole")));
}

TEST(a_failed_commit_and_a_scratch_file_leave_nothing_behind)
{
    struct tempfile file = TEMPFILE_NONE;
    assert_int_equal(file_make_folders("a//b", 0700, &err), STATUS_OK);
    assert_int_equal(file_make_folders("a/b/", 0700, &err), STATUS_OK);
    assert_int_equal(tempfile_open("a/b", &err, &file), STATUS_OK);
    assert_int_equal(tempfile_commit(&file, "absent/final", &err), STATUS_SYSTEM);
    tempfile_discard(&file);

    AUTO_CLOSE int scratch = -1;
    setenv("TMPDIR", "a/b", true);
    assert_int_equal(file_open_scratch(&err, &scratch), STATUS_OK);
    assert_int_equal(rmdir("a/b"), 0);
}

TEST(a_read_is_exact_or_fails)
{
    SCOPED(tempfile_discard) struct tempfile file = TEMPFILE_NONE;
    char text[4] = "";
    assert_int_equal(tempfile_open(".", &err, &file), STATUS_OK);
    assert_int_equal(file_write_at(file.fd, bytes_of("abcd"), 10, &err), STATUS_OK);
    assert_int_equal(file_read_at(file.fd, text, 3, 11, &err), STATUS_OK);
    assert_string_equal(text, "bcd");
    assert_int_equal(file_read_at(file.fd, text, 3, 12, &err), STATUS_MALFORMED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_regular_file_is_opened),
        cmocka_unit_test(a_file_has_its_name_only_once_committed),
        cmocka_unit_test(a_failed_commit_and_a_scratch_file_leave_nothing_behind),
        cmocka_unit_test(a_read_is_exact_or_fails),
    };
    return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
