#include "base/process.h"
#include "tests/unit/unit.h"

static enum status run(const char *script, int64_t time)
{
    struct process_spec spec = {.program = "/bin/sh",
                                .arguments = (const char *[]){"sh", "-c", script, NULL},
                                .passed_fd = -1,
                                .stall_time = 500 * MILLISECOND};
    struct error err;
    SCOPED(buffer_deinit) struct buffer output = {0};
    int wait_status;
    return process_run(&spec, deadline_in(time), &err, &output, &wait_status);
}

TEST(a_stalled_program_is_given_up)
{
    assert_int_equal(run("exec sleep 60", 30 * SECOND), STATUS_SYSTEM);
}

TEST(waiting_for_a_busy_child_is_no_stall)
{
    assert_int_equal(run("(while kill -0 $$; do :; done); :", 1500 * MILLISECOND),
                     STATUS_TIMED_OUT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stalled_program_is_given_up),
        cmocka_unit_test(waiting_for_a_busy_child_is_no_stall),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
