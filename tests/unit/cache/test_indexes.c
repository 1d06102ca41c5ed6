#include "base/memory.h"
#include "cache/indexes.h"
#include "index/builder.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <unistd.h>

static bool is_mapped(const char *path)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    bool found = false;
    for (char line[KIB]; fgets(line, sizeof(line), maps);)
        found |= strstr(line, path) != NULL;
    fclose(maps);
    return found;
}

TEST(a_removed_index_is_unmapped_after_its_last_reader)
{
    static struct indexes *indexes;
    indexes = indexes_create();
    struct error err;
    char folder[] = "/tmp/symd-test-XXXXXX";
    assert_non_null(mkdtemp(folder));
    AUTO_FREE char *path = memory_printf("%s/index", folder);
    SCOPED(tempfile_discard) struct tempfile file = TEMPFILE_NONE;
    SCOPED(index_builder_destroy) struct index_builder *builder = index_builder_create();
    struct cached_index *index = NULL;
    assert_int_equal(tempfile_open(folder, &err, &file), STATUS_OK);
    assert_int_equal(index_builder_write(builder, file.fd, &err), STATUS_OK);
    assert_int_equal(indexes_seal(&file, path, &err, &index), STATUS_OK);
    assert_int_equal(indexes_publish(indexes, index, &file, path, &err), STATUS_OK);

    assert_int_equal(unlink(path) | rmdir(folder), 0);
    indexes_close_removed(indexes);
    assert_true(is_mapped(path));
    cached_index_release(&index);
    assert_false(is_mapped(path));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_removed_index_is_unmapped_after_its_last_reader),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
