/* A forked child neither tears anything down nor hides its parent's death. */
#include "harness/traffic.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* LeakSanitizer, in a child's exit(), misses the threads that were not copied. */
static _Noreturn void end_child(void)
{
    if (SANITIZED)
        _exit(EXIT_SUCCESS);
    exit(EXIT_SUCCESS);
}

static void run_child(struct node *node_to_close)
{
    pid_t child = fork();
    if (child == 0) {
        if (node_to_close)
            node_close(node_to_close);
        end_child();
    }
    int status;
    check_equal(waitpid(child, &status, 0), child);
    check_ok(status);
}

TEST(child_that_exits_or_closes_leaves_its_parent_working, .ranks = 2)
{
    struct node node = join(0);
    for (int round = 0; round < 4; round++) {
        struct request request;
        uint8_t *bytes = pattern_new(LARGE, round);
        step("round %d", round);
        start_send(&node, &request, partner(), .bytes = bytes, .size = LARGE, .tag = round);
        run_child(round % 2 ? &node : NULL);
        recv_pattern(&node, partner(), LARGE, round);
        await(&node, &request);
        guarded_free(bytes, LARGE);
        swap_every_size_class(&node);
    }
    leave(&node);
}

/* The loss must show long before FI_WEFT_PEER_TIMEOUT, which exceeds the test's time-out. */
TEST(living_child_does_not_hide_its_parents_death, .may_log = true,
     .settings = {"FI_WEFT_PEER_TIMEOUT=600s"})
{
    struct node node = join(0);
    struct request request;
    char farewell = 0;
    swap_every_size_class(&node);
    if (rank == 0)
        start_recv(&node, &request, 1, .tag = 1);
    polling_barrier(&node);
    if (rank == 1) {
        pid_t child = fork();
        check(child >= 0);
        if (child > 0)
            crash();
        hear(0, &farewell, 1);
        _exit(EXIT_SUCCESS);
    }
    check(outcome(&node, &request) != 0);
    tell(1, &farewell, 1);
    await_exit(1);
    node_close(&node);
}
