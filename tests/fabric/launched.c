/* What changes for a rank that a launcher has started. */
#include "harness/traffic.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define SHORT_TIMEOUT "FI_WEFT_PEER_TIMEOUT=300ms"

enum { TIMEOUT_MS = 300, TAG = 7, LATE_MS = 50 };

/* The numbers are not the indices of the address vector. */
static struct node join_as_launched(void)
{
    check_ok(setenv("OMPI_COMM_WORLD_RANK", rank == 0 ? "40" : "41", 1));
    return join(0);
}

TEST(a_death_is_left_to_the_launcher_and_then_named, .on = SHM | TCP_IPV4, .may_log = true,
     .settings = {SHORT_TIMEOUT})
{
    struct node node = join_as_launched();
    struct request request;
    swap_patterns(&node, SMALL);
    int64_t start = now_ms();
    start_recv(&node, &request, partner(), .tag = TAG);
    barrier();
    if (rank == 1)
        crash();
    while (!logged("lost rank 41, "))
        node_poll(&node);
    check_at_least(now_ms() - start, TIMEOUT_MS);
    check(outcome(&node, &request) != 0);
    node_close(&node);
}

/* With FI_MATCH_COMPLETE, the receiver's weft cannot take it early. */
static uint8_t *start_unmatched_send(struct node *node, struct request *request)
{
    uint8_t *bytes = pattern_new(LARGE, TAG);
    start_send(node, request, partner(), .bytes = bytes, .size = LARGE, .tag = TAG,
               .flags = FI_MATCH_COMPLETE);
    return bytes;
}

TEST(closing_waits_for_a_late_receiver, .ranks = 2)
{
    struct node node = join_as_launched();
    struct request request;
    uint8_t *bytes = rank == 0 ? start_unmatched_send(&node, &request) : NULL;
    barrier();
    if (rank == 1) {
        sleep_ms(LATE_MS);
        recv_pattern(&node, 0, LARGE, TAG);
    }
    node_close(&node);
    if (bytes)
        guarded_free(bytes, LARGE);
}

TEST(ranks_that_close_do_not_wait_for_each_other, .settings = {"FI_WEFT_PEER_TIMEOUT=600s"})
{
    struct node node = join_as_launched();
    struct request request;
    swap_patterns(&node, SMALL);
    uint8_t *bytes = start_unmatched_send(&node, &request);
    barrier();
    node_close(&node);
    guarded_free(bytes, LARGE);
}

TEST(closing_reports_a_send_that_nobody_receives, .on = SHM | TCP_IPV4, .may_log = true,
     .settings = {SHORT_TIMEOUT})
{
    struct node node = join_as_launched();
    if (rank == 0) {
        struct request request;
        uint8_t *bytes = start_unmatched_send(&node, &request);
        node_close_endpoint(&node);
        check(logged("closing drops 1 sends"));
        guarded_free(bytes, LARGE);
    }
    barrier();
    node_close(&node);
}

/* A scheduler that suspends a job stops every rank, and resumes them in any order. */
TEST(closing_rank_outlasts_its_own_stop, .on = SHM, .settings = {"FI_WEFT_PEER_TIMEOUT=2s"})
{
    enum { STOP_MS = 2500 };
    struct node node = join_as_launched();
    pid_t closer = getpid();
    if (rank == 0) {
        struct request request;
        uint8_t *bytes = start_unmatched_send(&node, &request);
        tell(1, &closer, sizeof closer);
        node_close_endpoint(&node);
        guarded_free(bytes, LARGE);
    } else {
        hear(0, &closer, sizeof closer);
        sleep_ms(LATE_MS);
        check_ok(kill(closer, SIGSTOP));
        sleep_ms(STOP_MS);
        check_ok(kill(closer, SIGCONT));
        sleep_ms(LATE_MS);
        recv_pattern(&node, 0, LARGE, TAG);
    }
    barrier();
    node_close(&node);
}

static struct node join_as_mpich(const char *job_size)
{
    check_ok(setenv("MPIR_CVAR_CH4_NETMOD", "ofi", 1));
    check_ok(setenv("PMI_SIZE", job_size, 1));
    return join_as_launched();
}

/* Rank 2 belongs to another job, and closes only after the others. */
TEST(under_mpich_closing_waits_for_the_jobs_local_ranks, .ranks = 3, .on = SHM)
{
    struct node node = join_as_mpich("2");
    barrier();
    if (rank == 1) {
        sleep_ms(LATE_MS);
        check(!has_announced(0));
    }
    if (rank != 2)
        node_close(&node);
    announce();
    barrier();
    if (rank == 2)
        node_close(&node);
}

TEST(under_mpich_closing_waits_no_longer_than_the_time_out, .on = SHM, .settings = {SHORT_TIMEOUT})
{
    struct node node = join_as_mpich("2");
    for (int turn = 0; turn < ranks; turn++) {
        barrier();
        if (rank == turn)
            node_close(&node);
    }
}
