/* weft is a guest in the process. Every test checks its silence, and would die of a SIGPIPE. */
#include "harness/traffic.h"

#include <glob.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

TEST(signal_handlers_and_mask_are_left_alone, .ranks = 2)
{
    struct sigaction before[NSIG] = {0};
    sigset_t mask_before, mask_after;
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &before[number]);
    check_ok(pthread_sigmask(SIG_BLOCK, NULL, &mask_before));

    struct node node = join(0);
    swap_every_size_class(&node);
    check_ok(pthread_sigmask(SIG_BLOCK, NULL, &mask_after));
    for (int number = 1; number < NSIG; number++) {
        struct sigaction after = {0};
        step("signal %d", number);
        sigaction(number, NULL, &after);
        check(after.sa_handler == before[number].sa_handler);
        check_equal(sigismember(&mask_after, number), sigismember(&mask_before, number));
    }
    leave(&node);
}

/* If the helper took this signal, the process would die of it. */
TEST(helper_takes_no_signal, .ranks = 1, .on = ONCE)
{
    struct node node = join(0);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    check_ok(pthread_sigmask(SIG_BLOCK, &signals, NULL));
    check_ok(kill(getpid(), SIGUSR1));
    sleep_ms(20);
    check_equal(sigwaitinfo(&signals, NULL), SIGUSR1);
    node_close(&node);
}

TEST(sending_to_a_dead_peer_fails_without_sigpipe, .may_log = true)
{
    struct node node = join(0);
    struct request request;
    start_send(&node, &request, partner(), .flags = FI_DELIVERY_COMPLETE);
    await(&node, &request);
    polling_barrier(&node);
    if (rank == 1)
        crash();
    await_exit(1);
    uint8_t *bytes = blank_new(LARGE);
    for (size_t i = 0; i < SIZE_CLASSES; i++) {
        start_send(&node, &request, 1, .bytes = bytes, .size = size_classes[i],
                   .flags = FI_DELIVERY_COMPLETE);
        check(outcome(&node, &request) != 0);
    }
    guarded_free(bytes, LARGE);
    node_close(&node);
}

static atomic_int interruptions;

static void count_interruption(int number)
{
    (void)number;
    interruptions++;
}

TEST(storm_of_signals_does_no_harm, .ranks = 2)
{
    struct sigaction action = {.sa_handler = count_interruption}; /* no SA_RESTART */
    struct itimerval often = {{.tv_usec = 150}, {.tv_usec = 150}}, never = {0};
    check_ok(sigaction(SIGALRM, &action, NULL));
    check_ok(setitimer(ITIMER_REAL, &often, NULL));
    for (int round = 0; round < 10; round++) {
        struct node node = join(.wait = FI_WAIT_UNSPEC);
        struct fi_cq_tagged_entry entry;
        swap_every_size_class(&node);
        check_equal(fi_cq_sread(node.cq, &entry, 1, NULL, 2), -FI_EAGAIN);
        leave(&node);
    }
    check_ok(setitimer(ITIMER_REAL, &never, NULL));
    check_at_least(interruptions, 10);
}

/* Other programs use that directory too, so this looks at what the process holds. */
TEST(nothing_lives_in_dev_shm, .on = SHM | SHM_NO_CMA)
{
    struct node node = join(0);
    swap_every_size_class(&node);
    char text[1024];
    FILE *maps = fopen("/proc/self/maps", "r");
    if (!maps)
        fail_rank("cannot read the memory map");
    while (fgets(text, sizeof text, maps))
        check(!strstr(text, " /dev/shm/"));
    check_ok(fclose(maps));

    glob_t found;
    check_ok(glob("/proc/self/fd/*", 0, NULL, &found));
    for (size_t i = 0; i < found.gl_pathc; i++) {
        memset(text, 0, sizeof text);
        if (readlink(found.gl_pathv[i], text, sizeof text - 1) > 0)
            check(strstr(text, "/dev/shm/") != text);
    }
    globfree(&found);
    leave(&node);
}

TEST(host_with_no_network_runs_its_local_ranks, .ranks = 1, .on = TCP_LOCAL,
     .settings = {"FI_WEFT_TRANSPORTS="})
{
    struct request request;
    check_ok(unshare(CLONE_NEWNET));
    struct node sender = node_open((struct options){0}), receiver = node_open((struct options){0});
    sender.peers[0] = node_insert(&sender, node_name(&receiver));
    uint8_t *bytes = pattern_new(LARGE, 1);
    start_send(&sender, &request, 0, .bytes = bytes, .size = LARGE, .tag = 1);
    recv_pattern(&receiver, ANYONE, LARGE, 1);
    await(&sender, &request);
    guarded_free(bytes, LARGE);
    node_close(&sender);
    node_close(&receiver);
}
