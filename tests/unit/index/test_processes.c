#include "index/builder.h"

#include "base/memory.h"
#include "tests/unit/unit.h"

#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define UNIT_COUNT 50
#define ODD_UNIT 20

enum fate {
    FATE_READ,
    FATE_FAIL,
    FATE_CRASH,
    FATE_KILL,
    FATE_EXHAUST,
    FATE_ORPHAN
};

static enum status read_unit(void *context, size_t nth, __attribute__((unused)) unsigned process,
                             struct index_unit *unit, struct error *err)
{
    enum fate fate = nth >= ODD_UNIT ? *(enum fate *)context : FATE_READ;
    if (fate == FATE_FAIL)
        return FAIL(err, STATUS_UNSUPPORTED, "unit %zu", nth);
    if (fate == FATE_CRASH || fate == FATE_KILL) {
        signal(SIGILL, SIG_DFL); // cmocka handles it.
        raise(fate == FATE_CRASH ? SIGILL : SIGKILL);
    }
    if (fate == FATE_EXHAUST)
        _exit(MEMORY_EXIT_STATUS);
    if (fate == FATE_ORPHAN)
        sleep(60);
    uint32_t name = index_unit_add_string(unit, bytes_of(nth == ODD_UNIT ? "odd" : "usual"));
    index_unit_begin_function(unit, (struct index_function){name, nth, QUALITY_FUNCTION, false});
    index_unit_add_piece(unit, nth, 1);
    index_unit_end_function(unit);
    return STATUS_OK;
}

static enum status read_all(enum fate fate, struct error *err)
{
    SCOPED(index_builder_destroy) struct index_builder *builder = index_builder_create();
    TRY(index_builder_add_units_in_processes(builder, UNIT_COUNT, read_unit, &fate, err));
    for (size_t nth = 0; nth < UNIT_COUNT; nth++)
        assert_string_equal(index_builder_name_at(builder, nth).data,
                            nth == ODD_UNIT ? "odd" : "usual");
    return STATUS_OK;
}

static pid_t read_all_apart(enum fate fate)
{
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0) {
        struct error err;
        _exit(read_all(fate, &err));
    }
    return pid;
}

TEST(every_unit_comes_back)
{
    struct error err;
    assert_int_equal(read_all(FATE_READ, &err), STATUS_OK);
}

TEST(the_first_failure_is_reported)
{
    struct error err;
    assert_int_equal(read_all(FATE_FAIL, &err), STATUS_UNSUPPORTED);
    assert_string_equal(err.message, "unit 20");
}

TEST(a_crash_blames_the_file_and_a_kill_does_not)
{
    struct error err;
    assert_int_equal(read_all(FATE_CRASH, &err), STATUS_MALFORMED);
    assert_int_equal(read_all(FATE_KILL, &err), STATUS_SYSTEM);
}

TEST(a_lack_of_memory_ends_the_caller)
{
    int end;
    assert_true(waitpid(read_all_apart(FATE_EXHAUST), &end, 0) > 0);
    assert_int_equal(WEXITSTATUS(end), MEMORY_EXIT_STATUS);
}

TEST(children_die_with_the_caller)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t caller = read_all_apart(FATE_ORPHAN);
    close(ends[1]);
    usleep(200000);
    kill(caller, SIGKILL);
    waitpid(caller, NULL, 0);
    // The pipe hangs up when its last holder has gone.
    assert_int_equal(poll(&(struct pollfd){.fd = ends[0]}, 1, 20000), 1);
    close(ends[0]);
}

int main(void)
{
    setenv("SYMD_THREADS", "3", true);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_unit_comes_back),
        cmocka_unit_test(the_first_failure_is_reported),
        cmocka_unit_test(a_crash_blames_the_file_and_a_kill_does_not),
        cmocka_unit_test(a_lack_of_memory_ends_the_caller),
        cmocka_unit_test(children_die_with_the_caller),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
