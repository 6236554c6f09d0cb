/* The soft limit on descriptors rises as needed. Reaching the hard one names the limit, and neither
 * hangs nor spins. */
#include "harness/traffic.h"

#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LIMIT = 256, TAG = 7, SHORTAGE_MS = 150 };

static const char *const LIMIT_NAME = "ulimit -n";

static int hoard[FD_SETSIZE], hoarded;

static void hoard_up_to(rlim_t soft, rlim_t hard)
{
    check_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){soft, hard}));
    for (int fd; (fd = dup(STDERR_FILENO)) >= 0;)
        hoard[hoarded++] = fd;
}

static void hoard_all_but(int spare)
{
    hoard_up_to(LIMIT, LIMIT);
    for (; spare > 0 && hoarded > 0; spare--)
        close(hoard[--hoarded]);
}

static void release_hoard(void)
{
    while (hoarded > 0)
        close(hoard[--hoarded]);
}

/* The application has used up its soft limit, before the start and again before the first message.
 */
TEST(the_soft_limit_rises_as_needed, .ranks = 2)
{
    hoard_up_to(LIMIT / 4, 4 * (rlim_t)LIMIT);
    struct node node = join(0);
    check(dup(STDERR_FILENO) >= 0);
    hoard_up_to(LIMIT, 4 * (rlim_t)LIMIT);
    barrier();
    swap_every_size_class(&node);
    check(dup(STDERR_FILENO) >= 0);
    leave(&node);
}

TEST(sockets_leave_numbers_that_select_can_use, .ranks = 2)
{
    struct node node = join(0);
    hoard_up_to(FD_SETSIZE / 2, 2 * (rlim_t)FD_SETSIZE);
    barrier();
    swap_patterns(&node, SMALL);
    struct stat file;
    for (int fd = FD_SETSIZE / 2; fd < FD_SETSIZE; fd++)
        check(fstat(fd, &file) < 0 || !S_ISSOCK(file.st_mode));
    leave(&node);
}

TEST(start_up_fails_cleanly_at_every_descriptor, .ranks = 1, .on = SHM | TCP_LOCAL, .may_log = true)
{
    struct node node = join(0);
    const int before = descriptor_count();
    int spare = 0;
    for (struct fid_domain *domain;; spare++) {
        step("%d to spare", spare);
        clear_log();
        hoard_all_but(spare);
        int error = fi_domain(node.fabric, node.info, &domain, NULL);
        release_hoard();
        if (!error) {
            check_ok(fi_close(&domain->fid));
            break;
        }
        check_equal(error, -FI_EMFILE);
        check(logged(LIMIT_NAME));
        check_equal(descriptor_count(), before);
    }
    check_at_least(spare, 1);
    node_close(&node);
}

TEST(sender_without_descriptors_gets_an_error, .may_log = true,
     .settings = {"FI_WEFT_PEER_TIMEOUT=300ms"})
{
    struct node node = join(0);
    if (rank == 0) {
        struct request request;
        hoard_all_but(0);
        start_send(&node, &request, 1, .flags = FI_DELIVERY_COMPLETE);
        check(outcome(&node, &request) != 0);
        check(logged(LIMIT_NAME));
        release_hoard();
    }
    leave(&node);
}

/* The answer brings the peer's files, which must not be dropped. */
TEST(dialler_without_descriptors_waits_for_some, .on = SHM, .settings = {"FI_WEFT_HELPER=off"})
{
    struct node node = join(0);
    if (rank == 0) {
        send_marker(&node, 1);
        hoard_all_but(1);
    }
    barrier();
    if (rank == 1) {
        recv_marker(&node, 0);
        send_marker(&node, 0);
    }
    barrier();
    if (rank == 0) {
        node_poll_for(&node, 20);
        release_hoard();
        recv_marker(&node, 1);
    }
    leave(&node);
}

static void sit_out_shortage(void *unused)
{
    (void)unused;
    sleep_ms(SHORTAGE_MS);
}

TEST(receiver_without_descriptors_waits_for_one, .may_log = true)
{
    struct node node = join(0);
    if (rank == 0) {
        barrier();
        send_pattern(&node, 1, SMALL, TAG);
    } else {
        hoard_all_but(0);
        barrier();
        while (!logged(LIMIT_NAME))
            sleep_ms(1);
        check_at_most(least_cpu_ms(sit_out_shortage, NULL, SHORTAGE_MS / 3), SHORTAGE_MS / 3);
        release_hoard();
        recv_pattern(&node, 0, SMALL, TAG);
    }
    barrier();
    node_close(&node);
}
