/* What a local peer costs, and the paths that only a host with many ranks takes by default. */
#include "harness/random.h"
#include "harness/traffic.h"

#include <linux/filter.h>
#include <linux/membarrier.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define AS_WITH_MANY_PEERS "FI_WEFT_TUNE=polled_rings=0"

enum { TAG = 7, INLINE_MAX = 2 * KIB };

static void all_to_all(struct node *node, size_t size)
{
    struct request requests[RANKS_MAX];
    uint8_t *bytes = pattern_new(size, TAG);
    for (int hop = 1; hop < ranks; hop++)
        start_send(node, &requests[hop], (rank + hop) % ranks, .bytes = bytes, .size = size,
                   .tag = TAG);
    for (int hop = 1; hop < ranks; hop++)
        recv_pattern(node, (rank + ranks - hop) % ranks, size, TAG);
    for (int hop = 1; hop < ranks; hop++)
        await(node, &requests[hop]);
    guarded_free(bytes, size);
}

static void await_descriptor_count(struct node *node, int count)
{
    step("waiting for %d descriptors", count);
    while (descriptor_count() != count)
        node_poll_for(node, 1);
}

/* ---- Connections ---- */

TEST(a_local_peer_costs_one_descriptor, .ranks = RANKS_MAX, .on = SHM)
{
    struct node node = join(0);
    int before = descriptor_count();
    barrier();
    all_to_all(&node, SMALL);
    await_descriptor_count(&node, before + ranks - 1);
    polling_barrier(&node);
    all_to_all(&node, LARGE);
    leave(&node);
}

static atomic_bool next_dials_cross;

/* In front of libc's. Neither rank connects until both have looked for the other's connection. */
__attribute__((visibility("default"))) int connect(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
    if (atomic_exchange(&next_dials_cross, false))
        barrier();
    return (int)syscall(SYS_connect, fd, addr.__sockaddr__, len);
}

/* The ids are random, so each rank's socket is the one to be kept in some rounds. */
enum { CROSSINGS = 8 };

TEST(ranks_that_dial_each_other_at_once_keep_one_socket, .on = SHM)
{
    for (int round = 0; round < CROSSINGS; round++) {
        struct node node = join(0);
        int before = descriptor_count();
        next_dials_cross = true;
        all_to_all(&node, SMALL);
        check(!next_dials_cross);
        await_descriptor_count(&node, before + 1);
        polling_barrier(&node);
        swap_every_size_class(&node);
        leave(&node);
    }
}

TEST(a_crossed_dialler_may_close_before_it_is_accepted, .on = SHM,
     .settings = {"FI_WEFT_HELPER=off"})
{
    for (int round = 0; round < CROSSINGS; round++) {
        struct node node = join(0);
        next_dials_cross = true;
        send_pattern(&node, partner(), INJECT_SIZE, TAG);
        barrier();
        if (rank == 0)
            node_close(&node);
        barrier();
        if (rank == 1) {
            recv_pattern(&node, 0, INJECT_SIZE, TAG);
            node_close(&node);
        }
    }
}

/* ---- Rings ---- */

TEST(rings_that_are_kept_up_with_stay_in_one_page, .on = SHM, .measures = true,
     .settings = {AS_WITH_MANY_PEERS})
{
    struct node node = join(0);
    swap_patterns(&node, TINY);
    polling_barrier(&node);
    int64_t before = shared_resident_bytes();
    for (size_t round = 0; round < 500; round++)
        swap_patterns(&node, round % 400);
    polling_barrier(&node);
    check_at_most(shared_resident_bytes() - before, 2 * sysconf(_SC_PAGESIZE)); /* the doorbells */
    leave(&node);
}

/* Each word looks like the start of a frame, in a lap that is about to come. */
static void forge_frames(uint64_t words[], uint64_t lap)
{
    for (size_t i = 0; i < INLINE_MAX / sizeof *words; i++)
        words[i] = (lap + i % 7) << 48 | (uint64_t)1 << 32;
}

static void send_burst_to_self(struct node *node, const uint64_t words[], size_t size, int count)
{
    uint64_t got[INLINE_MAX / sizeof *words];
    for (int i = 0; i < count; i++)
        post(node, fi_tinject(node->ep, words, size, node->peers[rank], TAG));
    for (int i = 0; i < count; i++) {
        struct request request;
        start_recv(node, &request, rank, .bytes = got, .size = sizeof got, .tag = TAG);
        await(node, &request);
        check_equal(request.entry.len, size);
        check(memcmp(got, words, size) == 0);
    }
}

/* A ring holds one of the longest frames in its first page, so each of those takes a lap. The lap's
 * number has 16 bits, and as it wraps the ring grows into lines that are still zero. */
TEST(rewinding_and_growing_never_show_an_old_frame, .ranks = 1, .on = SHM,
     .settings = {AS_WITH_MANY_PEERS})
{
    struct node node = join(0);
    uint64_t words[INLINE_MAX / sizeof(uint64_t)], state = job_seed;
    for (uint64_t lap = 1; lap < UINT16_MAX + 1; lap++) {
        forge_frames(words, lap);
        send_burst_to_self(&node, words, INLINE_MAX, 1);
    }
    for (int burst = 0; burst < 2000; burst++) {
        forge_frames(words, random_below(&state, burst + 1));
        send_burst_to_self(&node, words, random_below(&state, INLINE_MAX), 3 + burst / 100);
    }
    node_close(&node);
}

TEST(more_peers_than_are_polled_are_all_served, .ranks = 6, .on = SHM | SHM_NO_CMA,
     .settings = {"FI_WEFT_TUNE=polled_rings=2"})
{
    struct node node = join(0);
    uint64_t state = job_seed;
    for (int round = 0; round < 100; round++) {
        all_to_all(&node, random_below(&state, (uint64_t)64 << round % 13));
        if (random_below(&state, 40) == (uint64_t)rank)
            sleep_ms(5); /* the others demote its ring */
    }
    leave(&node);
}

static void die_of_global_barriers(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K,
                 MEMBARRIER_CMD_GLOBAL | MEMBARRIER_CMD_GLOBAL_EXPEDITED, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    check_ok(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    check_ok(
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(filter), filter}));
}

TEST(bursts_interrupt_no_other_process, .on = SHM)
{
    die_of_global_barriers();
    struct node node = join(0);
    for (int burst = 0; burst < 5; burst++) {
        for (int i = 0; i < 1000; i++)
            send_marker(&node, partner());
        for (int i = 0; i < 1000; i++)
            recv_marker(&node, partner());
        sleep_ms(20);
    }
    leave(&node);
}

/* ---- The pool ---- */

/* Three receivers accept a long transfer, and then stay away. The last one's messages are more than
 * its ring holds, so only cells can take them before that rank is back. */
TEST(absent_receivers_leave_cells_for_another, .ranks = 5, .on = SHM_NO_CMA,
     .settings = {"FI_WEFT_HELPER=off"})
{
    enum { LONG = 4 * MIB, PART = 16 * KIB, PARTS = 3, LAST = 4 };
    struct node node = join(0);
    struct request requests[LAST];
    uint8_t *bytes = rank == 0 ? pattern_new(LONG, TAG) : blank_new(LONG);
    all_to_all(&node, TINY);
    for (int to = 1; rank == 0 && to < LAST; to++)
        start_send(&node, &requests[to], to, .bytes = bytes, .size = LONG, .tag = TAG);
    barrier();
    if (rank != 0 && rank != LAST) {
        await_arrival(&node, &requests[rank], TAG, 0);
        start_recv(&node, &requests[rank], 0, .bytes = bytes, .size = LONG, .tag = TAG);
    }
    barrier();
    if (rank == 0) {
        node_poll_for(&node, 50);
        for (int part = 0; part < PARTS; part++)
            send_pattern(&node, LAST, PART, TAG);
    }
    barrier();
    for (int part = 0; rank == LAST && part < PARTS; part++)
        recv_pattern(&node, 0, PART, TAG);
    for (int to = 1; to < LAST; to++)
        if (rank == 0 || rank == to)
            await(&node, &requests[to]);
    if (rank != LAST)
        pattern_check(bytes, LONG, TAG);
    guarded_free(bytes, LONG);
    leave(&node);
}
