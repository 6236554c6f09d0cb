/* A facility that is missing costs speed only. */
#include "harness/traffic.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static void forbid_memfd(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_memfd_create, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    check_ok(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    check_ok(
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(filter), filter}));
}

static void talk_to_partner_and_self(void)
{
    struct node node = join(0);
    swap_every_size_class(&node);
    send_marker(&node, rank);
    recv_marker(&node, rank);
    leave(&node);
}

/* These transports leave out TCP, so the ranks must still share memory. */
TEST(runs_without_memfd_create, .on = SHM | SHM_NO_CMA | TCP_IPV4)
{
    forbid_memfd();
    talk_to_partner_and_self();
}

/* Passing the limit would raise SIGXFSZ. */
TEST(a_rank_that_can_make_no_file_takes_tcp, .on = TCP_LOCAL, .may_log = true,
     .settings = {"FI_WEFT_TRANSPORTS="})
{
    if (rank == 1)
        check_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MIB, MIB}));
    talk_to_partner_and_self();
    check_equal(logged("ulimit -f"), rank == 1);
}

/* tests/fabric/memcheck runs this one under Valgrind, which fails a rank that compares bytes it
 * takes for uninitialised. With the helper off, weft would always choose cross-memory attach. */
TEST(received_bytes_are_initialised, .on = SHM, .settings = {"FI_WEFT_HELPER=off"})
{
    struct node node = join(0);
    for (uint64_t tag = 0; tag < 8; tag++) {
        struct request request;
        uint8_t *bytes = malloc(LARGE);
        if (rank == 0) {
            pattern_fill(bytes, LARGE, tag);
            start_send(&node, &request, 1, .bytes = bytes, .size = LARGE, .tag = tag);
        } else {
            await_arrival(&node, &request, tag, 0);
            start_recv(&node, &request, 0, .bytes = bytes, .size = LARGE, .tag = tag);
            sleep_ms(10); /* the sender copies meanwhile */
        }
        await(&node, &request);
        pattern_check(bytes, LARGE, tag);
        free(bytes);
    }
    leave(&node);
}
