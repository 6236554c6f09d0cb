#include "base/log.h"
#include "capture.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void a_line_names_its_process_and_holds_no_control_characters(void **state)
{
    (void)state;
    char host[HOST_NAME_MAX + 1], expected[256];
    gethostname(host, sizeof host);
    snprintf(expected, sizeof expected, "weft: %s:%d: a?b?[2J? µ\n", host, getpid());
    capture_start();
    log_warn("%s", "a\nb\033[2J\177 µ");
    assert_string_equal(capture_end(), expected);
}

static void a_long_line_is_cut_to_one_atomic_write(void **state)
{
    (void)state;
    capture_start();
    log_error("%9000d", 1);
    const char *line = capture_end();
    assert_int_equal(strlen(line), PIPE_BUF);
    assert_int_equal(line[PIPE_BUF - 1], '\n');
}

static void the_level_decides_what_is_written(void **state)
{
    (void)state;
    capture_start();
    log_info("hidden");
    log_set_level(LEVEL_INFO);
    log_info("shown");
    log_debug("hidden");
    const char *text = capture_end();
    assert_non_null(strstr(text, "shown"));
    assert_null(strstr(text, "hidden"));
}

static int errno_after_logging_to_a_broken_pipe(void)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    capture_start();
    dup2(ends[1], STDERR_FILENO);
    close(ends[0]);
    close(ends[1]);
    errno = EDOM;
    log_error("unheard");
    int error = errno;
    capture_end();
    return error;
}

static void a_broken_pipe_disturbs_neither_errno_nor_signals(void **state)
{
    (void)state;
    sigset_t sigpipe, mask;
    sigemptyset(&sigpipe);
    sigaddset(&sigpipe, SIGPIPE);
    signal(SIGPIPE, SIG_DFL);
    assert_int_equal(errno_after_logging_to_a_broken_pipe(), EDOM);
    pthread_sigmask(SIG_BLOCK, &sigpipe, &mask);
    assert_false(sigismember(&mask, SIGPIPE));

    raise(SIGPIPE);
    errno_after_logging_to_a_broken_pipe();
    assert_int_equal(sigtimedwait(&sigpipe, NULL, &(struct timespec){0}), SIGPIPE);
}

static void exhaustion_names_the_limit(void **state)
{
    (void)state;
    assert_non_null(strstr(error_text(EMFILE), "ulimit -n"));
    assert_non_null(strstr(error_text(EADDRINUSE), "FI_WEFT_PORTS"));
    assert_string_equal(error_text(EPERM), strerror(EPERM));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_line_names_its_process_and_holds_no_control_characters),
        cmocka_unit_test(a_long_line_is_cut_to_one_atomic_write),
        cmocka_unit_test(the_level_decides_what_is_written),
        cmocka_unit_test(a_broken_pipe_disturbs_neither_errno_nor_signals),
        cmocka_unit_test(exhaustion_names_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
