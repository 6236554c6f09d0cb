/* Strangers are turned away while the job runs on. They call only rank 0's own sockets. */
#include "faults/soak.h"
#include "faults/stranger.h"
#include "proto/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define WITH_STRANGER .ranks = 3, .hosts = {1, 2, 3}

enum { STRANGER = 2, OWN_DESCRIPTORS_MAX = 16 };

static struct address *fields_of(struct name *name)
{
    return (struct address *)name->bytes;
}

/* This process's listener for TCP if it has one, or else that for shared memory. */
static struct door own_door(struct name name)
{
    if (fields_of(&name)->port)
        return tcp_door(host, fields_of(&name)->port);
    for (int fd = 0;; fd++) {
        struct door door = {.size = sizeof door.address};
        int listening = 0;
        socklen_t size = sizeof listening;
        if (getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &size) != 0 || !listening)
            continue;
        check_ok(getsockopt(fd, SOL_SOCKET, SO_TYPE, &door.type, &size));
        check_ok(getsockname(fd, (struct sockaddr *)&door.address, &door.size));
        return door;
    }
}

/* Ranks 0 and 1 meet while the stranger is at work, and talk until it has finished. */
static void withstand(void (*pester)(const struct door *))
{
    struct node node = node_join(DOZING);
    struct door door;
    if (rank == STRANGER) {
        hear(0, &door, sizeof door);
        pester(&door);
        announce();
    } else {
        const int descriptors = descriptor_count() + OWN_DESCRIPTORS_MAX;
        const int64_t memory = resident_bytes();
        door = own_door(node_name(&node));
        if (rank == 0)
            tell(STRANGER, &door, sizeof door);
        do {
            sleep_ms(100);
            swap_burst(&node);
            check_at_most(descriptor_count(), descriptors + UNPROVEN_MAX);
            check(SANITIZED || resident_bytes() - memory < 16 * MIB);
        } while (!both_agree(has_announced(STRANGER)));
        trickle_until(&node, descriptor_count() <= descriptors);
    }
    leave(&node);
}

TEST(silent_and_slow_clients_are_dropped, WITH_STRANGER, .on = SHM | TCP_IPV4)
{
    withstand(stay_silent_or_dawdle);
}

TEST(port_scan_does_no_harm, WITH_STRANGER, .on = SHM | TCP_IPV4)
{
    withstand(scan);
}

TEST(http_and_noise_are_turned_away, WITH_STRANGER, .on = SHM | TCP_IPV4)
{
    withstand(talk_nonsense);
}

TEST(crowd_of_silent_clients_keeps_nobody_out, WITH_STRANGER, .on = SHM | TCP_IPV4)
{
    withstand(crowd_in);
}

/* ---- Strangers that speak weft ---- */

static void check_turned_away(struct node *node, int to, int error, const char *reason)
{
    struct request request;
    start_send(node, &request, to, .flags = FI_DELIVERY_COMPLETE);
    check_equal(outcome(node, &request), error);
    check(logged(reason));
}

/* The stranger sends to rank 0, which must get nothing from it. */
static void withstand_rank(struct node *node, int error, const char *reason)
{
    if (rank == STRANGER) {
        check_turned_away(node, 0, error, reason);
        announce();
    } else {
        struct request request;
        start_recv(node, &request, ANYONE, .tag = 0);
        soak_until(node, has_announced(STRANGER));
        check(!request.done);
        check(!logged("lost"));
    }
    leave(node);
}

/* As when a port has passed from one job to the next. */
TEST(rank_of_another_job_is_turned_away, WITH_STRANGER, .on = TCP_IPV4, .may_log = true)
{
    struct node node = node_open(DOZING);
    struct name names[RANKS_MAX];
    exchange_names(&node, names);
    fields_of(&names[0])->token[0] ^= rank == STRANGER;
    for (int i = 0; i < ranks; i++)
        node.peers[i] = node_insert(&node, names[i]);
    withstand_rank(&node, FI_ECONNREFUSED, "answered as another process");
}

static void hold_key(const char *secret)
{
    char path[64];
    int file = memfd_create("key", 0);
    check_ok(fchmod(file, S_IRUSR));
    check_equal(dprintf(file, "%32s", secret), 32);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    check_ok(setenv("FI_WEFT_KEY_FILE", path, 1));
}

TEST(wrong_key_is_turned_away, WITH_STRANGER, .on = SHM | TCP_IPV4, .may_log = true)
{
    hold_key(rank == STRANGER ? "guess" : "secret");
    struct node node = node_join(DOZING);
    withstand_rank(&node, FI_EACCES, "FI_WEFT_KEY_FILE");
}

TEST(missing_key_is_turned_away, WITH_STRANGER, .on = SHM | TCP_IPV4, .may_log = true)
{
    if (rank != STRANGER)
        hold_key("secret");
    struct node node = node_join(DOZING);
    withstand_rank(&node, FI_EACCES, "FI_WEFT_KEY_FILE");
}

TEST(caller_with_another_wire_version_is_named, WITH_STRANGER, .on = SHM | TCP_IPV4,
     .may_log = true)
{
    withstand(speak_next_version);
    check_equal(times_logged("another wire version"), rank == 0);
}

/* ---- Strangers that are called ---- */

/* Rank 1's address for rank 0 leads to the stranger's listener. Returns rank 0's real door. */
static struct door join_through_mock(struct node *node)
{
    struct name names[RANKS_MAX];
    *node = node_open(DOZING);
    exchange_names(node, names);
    struct address *address = fields_of(&names[0]);
    struct door real = tcp_door(1, address->port);
    if (rank == 1) {
        address->ip_counts = 1;
        address->port = MOCK_PORT;
        check_equal(inet_pton(AF_INET, "10.77.0.3", address->ips), 1);
    }
    for (int i = 0; i < ranks; i++)
        node->peers[i] = node_insert(node, names[i]);
    return real;
}

TEST(listener_with_another_wire_version_is_named, WITH_STRANGER, .on = TCP_IPV4, .may_log = true)
{
    struct node node;
    int listener = rank == STRANGER ? listen_as_mock() : -1;
    join_through_mock(&node);
    if (rank == 1) {
        check_turned_away(&node, 0, EPROTONOSUPPORT, "another wire version");
        announce();
    }
    if (rank == STRANGER)
        answer_in_next_version(listener, 1);
    leave(&node);
}

/* The relay ends after the handshake, and rank 0 then dials the addresses that it learnt there. */
TEST(replayed_handshake_opens_nothing, WITH_STRANGER, .on = TCP_IPV4, .may_log = true,
     .settings = {IN_THE_CLEAR})
{
    struct node node;
    int listener = rank == STRANGER ? listen_as_mock() : -1;
    struct door door = join_through_mock(&node);
    if (rank == STRANGER) {
        record_and_replay(listener, &door);
        announce();
    } else {
        if (rank == 1)
            send_marker(&node, 0);
        else
            recv_marker(&node, ANYONE);
        soak_until(&node, has_announced(STRANGER));
    }
    leave(&node);
}
