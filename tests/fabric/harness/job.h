/* A test is a job: its body runs once in each of a few forked ranks, on each transport.
 *
 * It passes if every rank exits cleanly, in time, and with nothing on standard error. */
#pragma once

#include "base/compiler.h"

#include <sys/types.h>

#if defined(__has_feature)
#define HAS_FEATURE(name) __has_feature(name)
#else
#define HAS_FEATURE(name) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || \
    HAS_FEATURE(address_sanitizer) || HAS_FEATURE(thread_sanitizer)
#define SANITIZED true
#else
#define SANITIZED false
#endif

enum { RANKS_MAX = 8, SETTINGS_MAX = 4 };

enum transports {
    SHM = 1 << 0,
    SHM_NO_CMA = 1 << 1,
    TCP_LOCAL = 1 << 2,
    TCP_IPV4 = 1 << 3, /* this and the next put even ranks on host 1, and odd ones on host 2 */
    TCP_IPV6 = 1 << 4,
    ANY_TCP = TCP_LOCAL | TCP_IPV4 | TCP_IPV6,
    ONCE = SHM, /* for a test to which the transport makes no difference */
};

/* Whatever is left zero has a default. */
struct test {
    const char *name;
    const char *file;
    int line;
    void (*body)(void);
    int ranks;                          /* 2 */
    int seconds;                        /* the time-out: 50, and more under sanitizers */
    enum transports on;                 /* all */
    int hosts[RANKS_MAX];               /* as the transport has it */
    const char *settings[SETTINGS_MAX]; /* NAME=VALUE, on top of the transport's */
    bool may_log;
    bool measures; /* memory or time, and so is skipped under sanitizers */
    struct test *next;
};

void test_register(struct test *test);

#define TEST(function, ...)                                                                        \
    static void function(void);                                                                    \
    __attribute__((constructor)) static void register_##function(void)                             \
    {                                                                                              \
        static struct test test = {                                                                \
            .name = #function, .file = __FILE__, .line = __LINE__, .body = function, __VA_ARGS__}; \
        test_register(&test);                                                                      \
    }                                                                                              \
    static void function(void)

/* ---- Inside a rank ---- */

extern int rank, ranks;
extern int host;          /* of tests/cluster, or 0 */
extern uint64_t job_seed; /* WEFT_TEST_SEED, the same in all ranks */

/* The other rank of two. */
static inline int partner(void)
{
    return rank ^ 1;
}

/* These go over pipes, so a rank that waits in them makes no call to weft. */
void tell(int to, const void *bytes, size_t size);
void hear(int from, void *bytes, size_t size);
bool has_told(int from);
void barrier_calling(void (*idle)(void *argument), void *argument);
#define barrier() HERE(barrier_calling(NULL, NULL))

/* A flag that each rank may raise once, for all to see. */
void announce(void);
bool has_announced(int other);

/* That rank and rank 0 call this, and others may. Once both have, the first stops until it gets
 * SIGCONT; the second gets its process id once it has stopped. */
pid_t stop_rank(int other);

/* Returns once that rank, and any child of it, has gone. */
void await_exit(int other);

/* From here on, this rank may be killed without failing the test. */
void expect_kill(void);

/* Dies by SIGKILL, which does not fail the test. */
_Noreturn void crash(void);

/* Whether this rank's standard error holds the text. */
bool logged(const char *text);
int times_logged(const char *text);
void clear_log(void);

/* If the test fails or hangs, each rank's last step and last place are reported. */
void step(const char *format, ...) PRINTF_LIKE(1);
void mark_place(const char *file, int line);
#define HERE(call) (mark_place(__FILE__, __LINE__), call)

/* cmocka's assertions jump back into its runner, which a forked rank must not do. */
_Noreturn void fail_rank(const char *format, ...) PRINTF_LIKE(1);
void check_at(const char *file, int line, const char *text, bool holds);
void check_range_at(const char *file, int line, const char *text, int64_t value, int64_t low,
                    int64_t high);
void check_equal_at(const char *file, int line, const char *text, int64_t value, int64_t expected);

#define check(condition) check_at(__FILE__, __LINE__, #condition, condition)
#define check_equal(value, expected) \
    check_equal_at(__FILE__, __LINE__, #value, (int64_t)(value), (int64_t)(expected))
#define check_at_most(value, limit) \
    check_range_at(__FILE__, __LINE__, #value, (int64_t)(value), INT64_MIN, (int64_t)(limit))
#define check_at_least(value, limit) \
    check_range_at(__FILE__, __LINE__, #value, (int64_t)(value), (int64_t)(limit), INT64_MAX)
#define check_ok(call) check_equal(call, 0)
