/* With more peers than descriptors, idle connections close and reopen, and nobody notices. */
#include "faults/soak.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#define CROWD .ranks = RANKS_MAX, .on = TCP_IPV4
#define ONLY_TCP "FI_WEFT_TRANSPORTS=tcp"

enum { TAG = 5 };

/* Fills any gaps among the process's descriptors, so that exactly `room` are free. No rank may
 * call meanwhile. */
static void leave_room_for(int room)
{
    int end = 256;
    while (fcntl(end - 1, F_GETFD) < 0)
        end--;
    for (int fd = 0; fd < end; fd++)
        check(fcntl(fd, F_GETFD) >= 0 || dup2(STDERR_FILENO, fd) == fd);
    check_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){end + room, end + room}));
}

static void all_to_all(struct node *node, size_t size)
{
    struct request sends[RANKS_MAX];
    uint8_t *bytes = pattern_new(size, TAG);
    for (int other = 0; other < ranks; other++)
        if (other != rank)
            start_send(node, &sends[other], other, .bytes = bytes, .size = size, .tag = TAG);
    for (int other = 0; other < ranks; other++)
        if (other != rank)
            recv_pattern(node, other, size, TAG);
    for (int other = 0; other < ranks; other++)
        if (other != rank)
            await(node, &sends[other]);
    guarded_free(bytes, size);
}

/* Rank 0 talks with each of the others in turn. */
static void visit_each(struct node *node, size_t size, bool hub_speaks_first)
{
    for (int other = 1; other < ranks; other++) {
        if (rank == 0 || rank == other)
            ((rank == 0) == hub_speaks_first ? send_pattern : recv_pattern)(
                node, rank == 0 ? other : 0, size, TAG);
        polling_barrier(node);
    }
}

/* On a busy machine the reserve may run out too, which is logged but must fail nothing. */
TEST(all_to_all_with_fewer_descriptors_than_peers, CROWD, .may_log = true,
     .settings = {ONLY_TCP, ONE_RAIL, "FI_WEFT_TUNE=descriptor_reserve=2"})
{
    struct node node = node_join(DOZING);
    leave_room_for(6);
    barrier();
    for (int i = 0; i < SIZE_CLASSES; i++)
        all_to_all(&node, size_classes[i]);
    check(!logged("lost "));
    leave(&node);
}

TEST(connections_reopen_from_either_end_in_silence, CROWD,
     .settings = {ONLY_TCP, "FI_WEFT_TUNE=descriptor_reserve=16"})
{
    struct node node = node_join(DOZING);
    if (rank == 0)
        leave_room_for(20);
    barrier();
    for (int round = 0; round < 2; round++) {
        visit_each(&node, SMALL, true);
        visit_each(&node, SMALL, false);
        visit_each(&node, LARGE, round == 0);
    }
    leave(&node);
}

static struct node join_and_suspend_rank_1(void)
{
    struct node node = node_join(DOZING);
    if (rank == 0)
        leave_room_for(20);
    barrier();
    visit_each(&node, SMALL, true);
    return node;
}

/* Callers may use the reserve, so no rank that waits for rank 0 must come to dial it. */
TEST(dials_leave_descriptors_to_the_application, CROWD,
     .settings = {ONLY_TCP, ONE_RAIL,
                  "FI_WEFT_TUNE=descriptor_reserve=16,dial_timeout=20s,peer_dial_delay=20s"})
{
    struct node node = join_and_suspend_rank_1();
    if (rank == 0)
        check_at_most(connection_count(), 4);
    leave(&node);
}

TEST(death_of_a_suspended_peer_is_noticed, CROWD, .may_log = true,
     .settings = {ONLY_TCP, ONE_RAIL, "FI_WEFT_PEER_TIMEOUT=3s",
                  "FI_WEFT_TUNE=descriptor_reserve=16"})
{
    struct node node = join_and_suspend_rank_1();
    if (rank == 1)
        crash();
    if (rank == 0) {
        struct request request;
        start_recv(&node, &request, 1, .tag = TAG);
        check(outcome(&node, &request) != 0);
        check(logged("lost "));
    } else {
        await_exit(0);
    }
    node_close(&node);
}
