/* Runs the registered tests on one transport: PROGRAM TRANSPORT [GLOB].
 * Or prints each with each of its transports: PROGRAM list [GLOB]. */
#include "harness/launch.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <rdma/fabric.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <cmocka.h>

enum { EXIT_USAGE = 2, TESTS_MAX = 512 };

static const struct transport transports[] = {
    {"shm", SHM, 0, {"FI_WEFT_TRANSPORTS=shm"}},
    {"shm-no-cma", SHM_NO_CMA, 0, {"FI_WEFT_TRANSPORTS=shm", "FI_WEFT_CMA=off"}},
    {"tcp-local", TCP_LOCAL, 1, {"FI_WEFT_TRANSPORTS=tcp"}},
    {"tcp-ipv4", TCP_IPV4, 2, {NULL}},
    {"tcp-ipv6", TCP_IPV6, 2, {NULL}},
};

uint64_t job_seed = 1;

static const struct transport *transport;
static struct test *tests;

/* Older sanitizers guess the bounds of a loaded library's thread-local storage from its address,
 * and the leak check crashes when they guess wrong. */
__attribute__((visibility("default"), used)) const char *__asan_default_options(void)
{
    return "intercept_tls_get_addr=0";
}

static bool comes_before(const struct test *a, const struct test *b)
{
    int order = strcmp(a->file, b->file);
    return order ? order < 0 : a->line < b->line;
}

/* Constructors run in no particular order. */
void test_register(struct test *test)
{
    struct test **at = &tests;
    while (*at && comes_before(*at, test))
        at = &(*at)->next;
    test->next = *at;
    *at = test;
}

static void run_as_job(void **state)
{
    const struct test *test = *state;
    if (SANITIZED && test->measures) {
        print_message("skipped: sanitizers distort memory and time\n");
        skip();
    }
    if (!job_run(test, transport))
        fail();
}

static bool inside_cluster(void)
{
    struct stat own, host1;
    return stat("/proc/self/ns/net", &own) == 0 && stat("/run/netns/host1", &host1) == 0 &&
           own.st_ino == host1.st_ino;
}

static int usage(const char *program)
{
    print_error("usage: %s TRANSPORT|list [TEST-GLOB]\ntransports:", program);
    for (size_t i = 0; i < COUNT_OF(transports); i++)
        print_error(" %s", transports[i].name);
    print_error("\nThose with TCP run only under tests/cluster.\n");
    return EXIT_USAGE;
}

static bool is_chosen(const struct test *test, const struct transport *on, const char *glob)
{
    return (!test->on || test->on & on->bit) && fnmatch(glob, test->name, 0) == 0;
}

static int list_matching(const char *glob)
{
    for (const struct test *test = tests; test; test = test->next)
        for (size_t i = 0; i < COUNT_OF(transports); i++)
            if (is_chosen(test, &transports[i], glob))
                printf("%s %s\n", transports[i].name, test->name);
    return EXIT_SUCCESS;
}

/* libfabric is slow to start its own providers, so the ranks inherit that work. */
static void load_providers(void)
{
    struct fi_param *parameters;
    int count;
    setenv("FI_PROVIDER", "weft", 1);
    setenv("FI_PROVIDER_PATH", PROVIDER_DIRECTORY, 0);
    if (fi_getparams(&parameters, &count) == 0)
        fi_freeparams(parameters);
}

static int run_matching(const char *glob)
{
    static struct CMUnitTest chosen[TESTS_MAX];
    size_t count = 0;
    for (struct test *test = tests; test; test = test->next) {
        if (!is_chosen(test, transport, glob))
            continue;
        if (count == TESTS_MAX) {
            print_error("too many tests: raise TESTS_MAX\n");
            return EXIT_FAILURE;
        }
        chosen[count++] =
            (struct CMUnitTest){.name = test->name, .test_func = run_as_job, .initial_state = test};
    }
    if (count == 0) {
        print_error("no test on %s matches %s\n", transport->name, glob);
        return EXIT_USAGE;
    }
    return _cmocka_run_group_tests(transport->name, chosen, count, NULL, NULL) != 0;
}

int main(int argc, char **argv)
{
    const char *glob = argc == 3 ? argv[2] : "*";
    if (argc > 1 && strcmp(argv[1], "list") == 0)
        return list_matching(glob);
    for (size_t i = 0; argc > 1 && i < COUNT_OF(transports); i++)
        if (strcmp(argv[1], transports[i].name) == 0)
            transport = &transports[i];
    if (!transport || argc > 3 || (transport->hosts && !inside_cluster()))
        return usage(argv[0]);

    const char *seed = getenv("WEFT_TEST_SEED");
    if (seed)
        job_seed = strtoull(seed, NULL, 0);
    print_message("WEFT_TEST_SEED=%" PRIu64 "\n", job_seed);
    load_providers();
    return run_matching(glob);
}
