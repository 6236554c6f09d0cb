/* Over TCP the kernel reads a large message from its sender's own pages, perhaps much later. */
#include "harness/network.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* Match completion makes it a rendezvous, and it fits the buffers of a new connection. */
enum { TAG = 7, FITS_SOCKET = 40 * KIB, LONGER_THAN_HOLD_MS = 30 };

/* Rank 1 reads only when it polls. So does rank 0, which uses zero copy only if it has a helper at
 * all. */
static struct node join_with_slow_receiver(void)
{
    check_ok(rank == 0 ? setenv("FI_WEFT_HELPER_INTERVAL", "10min", 1)
                       : setenv("FI_WEFT_HELPER", "off", 1));
    return join(0);
}

/* Afterwards rank 1 has accepted the message and read none of it, and rank 0 has had time to send.
 */
static uint8_t *leave_in_sockets(struct node *node, struct request *request)
{
    uint8_t *bytes = rank == 0 ? pattern_new(FITS_SOCKET, TAG) : blank_new(FITS_SOCKET);
    swap_patterns(node, TINY);
    if (rank == 0)
        start_send(node, request, 1, .bytes = bytes, .size = FITS_SOCKET, .tag = TAG,
                   .flags = FI_MATCH_COMPLETE);
    else
        await_arrival(node, request, TAG, 0);
    polling_barrier(node);
    barrier();
    if (rank == 1) {
        start_recv(node, request, 0, .bytes = bytes, .size = FITS_SOCKET, .tag = TAG);
        node_poll(node);
    }
    barrier();
    if (rank == 0)
        node_poll_for(node, 2);
    return bytes;
}

TEST(withdrawn_message_never_arrives_changed, .on = ANY_TCP, .may_log = true)
{
    struct node owner = join_with_slow_receiver();
    struct node node = node_open_sibling(&owner);
    struct request request;
    node_introduce(&node);
    uint8_t *bytes = leave_in_sockets(&node, &request);
    if (rank == 0) {
        node_close_endpoint(&node);
        pattern_fill(bytes, FITS_SOCKET, TAG + 1);
    }
    barrier();
    if (rank == 1 && outcome(&node, &request) == 0)
        pattern_check(bytes, FITS_SOCKET, TAG);
    polling_barrier(&owner);
    guarded_free(bytes, FITS_SOCKET);
    leave(&node);
    leave(&owner);
}

TEST(message_that_is_read_late_arrives_whole, .on = ANY_TCP)
{
    struct node node = join_with_slow_receiver();
    struct request request;
    uint8_t *bytes = leave_in_sockets(&node, &request);
    sleep_ms(LONGER_THAN_HOLD_MS);
    barrier();
    await(&node, &request);
    pattern_check(bytes, FITS_SOCKET, TAG);
    polling_barrier(&node);
    guarded_free(bytes, FITS_SOCKET);
    leave(&node);
}

TEST(zero_copy_to_a_dead_peer_raises_no_sigpipe, .on = ANY_TCP, .may_log = true)
{
    struct node node = join_with_slow_receiver();
    struct request request;
    uint8_t *bytes = blank_new(LARGE);
    swap_patterns(&node, TINY);
    if (rank == 0)
        start_send(&node, &request, 1, .bytes = bytes, .size = LARGE, .tag = TAG);
    else
        await_arrival(&node, &request, TAG, 0);
    polling_barrier(&node);
    barrier();
    if (rank == 1) {
        start_recv(&node, &request, 0, .bytes = bytes, .size = LARGE, .tag = TAG);
        node_poll(&node);
        crash();
    }
    await_exit(1);
    check(outcome(&node, &request) != 0);
    guarded_free(bytes, LARGE);
    node_close(&node);
}

/* As some container runtimes do. */
TEST(large_messages_are_copied_where_vmsplice_is_forbidden, .on = ANY_TCP)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_vmsplice, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    check_ok(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    check_ok(
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(rules), rules}));
    struct node node = join(0);
    swap_patterns(&node, LARGE);
    swap_patterns(&node, LARGE);
    leave(&node);
}
