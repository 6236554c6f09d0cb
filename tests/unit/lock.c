#include "base/lock.h"
#include "unit.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static bool assertion_fails(struct lock *lock)
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        close(STDERR_FILENO);
        lock_assert_held(lock);
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT;
}

static void each_way_in_and_out_is_noted(void **state)
{
    (void)state;
    for (int wants_bias = 0; wants_bias < 2; wants_bias++) {
        struct lock lock;
        lock_init(&lock);
        if (wants_bias)
            lock_allow_bias(&lock);
        for (int entry = 0; entry < 2; entry++) { /* the first earns the bias */
            assert_true(assertion_fails(&lock));
            if (!lock_enter_by_bias(&lock))
                lock_enter_slowly(&lock);
            assert_false(assertion_fails(&lock));
            lock_leave(&lock);
        }
        assert_true(lock_try_as_guest(&lock));
        assert_false(assertion_fails(&lock));
        lock_leave_as_guest(&lock);
        assert_true(assertion_fails(&lock));
        lock_destroy(&lock);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_way_in_and_out_is_noted)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
