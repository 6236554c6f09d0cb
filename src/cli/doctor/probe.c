/* Dials the addresses and ports on another host's card, and nothing else. */
#include "cli/doctor/doctor.h"
#include "cli/doctor/talk.h"
#include "cli/support.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { LARGE = 128 * KIB, BULK_MAX = 256 * MIB, PINGS = 101 };

#define PING_TIME (20 * MSEC)
#define BULK_TIME (50 * MSEC)

struct errand {
    const struct card *mine, *theirs;
    struct probe *probe;
    pthread_t thread;
};

/* Returns a descriptor that is connecting, or a negative errno. */
static int dial(const struct errand *errand, uint16_t port)
{
    const struct interface *from = &errand->mine->addresses[errand->probe->local].interface;
    struct ip to = errand->theirs->addresses[errand->probe->remote].interface.ip;
    union socket_address near, far;
    socklen_t size = ip_to_socket(from->ip, 0, from->link, &near);
    ip_to_socket(to, port, from->link, &far);
    int fd = talk_socket(near.any.sa_family), on = 1;
    if (fd < 0)
        return fd;
    setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &on, sizeof on);
    if (bind(fd, &near.any, size) == 0 &&
        (connect(fd, &far.any, size) == 0 || errno == EINPROGRESS))
        return fd;
    int error = errno;
    close(fd);
    return -error;
}

/* Takes what dial() gave, and returns it connected, or a negative errno. */
static int finish_dialling(int fd, uint64_t deadline)
{
    if (fd < 0)
        return fd;
    int error = talk_await(fd, POLLOUT, deadline);
    if (error == 0)
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (error != 0)
        close(fd);
    return error ? -error : fd;
}

static int greet(int fd, const struct card *theirs, uint64_t deadline)
{
    uint8_t answer[SECRET_SIZE];
    int error = talk_send(fd, theirs->question, SECRET_SIZE, deadline);
    if (error == 0)
        error = talk_receive(fd, answer, sizeof answer, deadline);
    return error || memcmp(answer, theirs->answer, SECRET_SIZE) == 0 ? error : EPROTO;
}

static int round_trip(int fd, uint32_t up, uint32_t down, uint64_t deadline)
{
    int error = talk_send(fd, &(struct request){up, down}, sizeof(struct request), deadline);
    if (error == 0)
        error = talk_send(fd, NULL, up, deadline);
    return error ? error : talk_receive(fd, NULL, down, deadline);
}

/* ---- Checking ---- */

/* Tries every port at once. Returns a connection to one of the card's own, or -1. */
static int knock(const struct errand *errand)
{
    const struct card *theirs = errand->theirs;
    struct probe *probe = errand->probe;
    uint64_t deadline = clock_now() + STEP_TIME;
    int fds[PORTS_MAX], kept = -1;
    size_t count = theirs->port_count;
    int control = theirs->control_port ? dial(errand, theirs->control_port) : -ENOENT;
    for (size_t i = 0; i < count; i++)
        fds[i] = dial(errand, theirs->ports[i]);
    for (size_t i = 0; i < count; i++) {
        int fd = finish_dialling(fds[i], deadline);
        if (fd < 0) {
            probe->blocked_ports |= 1U << i;
            probe->error = -fd;
        } else if (kept < 0) {
            kept = fd;
            probe->port = theirs->ports[i];
        } else {
            close(fd);
        }
    }
    control = finish_dialling(control, kept < 0 ? deadline : 0);
    if (control >= 0)
        close(control);
    if (probe->blocked_ports)
        probe->outcome = kept >= 0 || control >= 0 ? PORTS_BLOCKED : UNREACHABLE;
    return kept;
}

static void *check(void *argument)
{
    const struct errand *errand = argument;
    struct probe *probe = errand->probe;
    int fd = knock(errand);
    if (fd < 0)
        return NULL;
    int error = greet(fd, errand->theirs, clock_now() + STEP_TIME);
    if (error != 0)
        probe->outcome = error == ETIMEDOUT ? SMALL_LOST : WRONG_HOST;
    else if ((error = round_trip(fd, LARGE, LARGE, clock_now() + 2 * STEP_TIME)) != 0)
        probe->outcome = LARGE_LOST;
    if (error != 0)
        probe->error = error;
    close(fd);
    return NULL;
}

void probes_check(const struct cluster *cluster, size_t host)
{
    struct errand errands[PEERS_MAX * RAILS_MAX];
    size_t count = 0;
    for (size_t v = 0; v < cluster->visit_count; v++) {
        struct visit *visit = &cluster->visits[host][v];
        for (size_t i = 0; i < visit->probe_count; i++) {
            struct errand *errand = &errands[count++];
            *errand = (struct errand){&cluster->cards[host], &cluster->cards[visit->peer],
                                      .probe = &visit->probes[i]};
            errand->thread = start_thread_or_die(check, errand);
        }
    }
    while (count > 0)
        pthread_join(errands[--count].thread, NULL);
}

/* ---- Measuring ---- */

/* Half of the quickest round trip, which is the least disturbed by the hosts' other work. */
static void measure_latency(int fd, struct probe *probe, uint64_t deadline)
{
    uint64_t least = NEVER, end = clock_now() + PING_TIME;
    for (int i = 0; i < PINGS && (i == 0 || clock_now() < end); i++) {
        uint64_t start = clock_now();
        if (round_trip(fd, 0, 1, deadline) != 0)
            return;
        least = min_u64(least, clock_now() - start);
    }
    probe->latency_ns = (float)least / 2;
}

static void measure_bandwidth(int fd, struct probe *probe, uint64_t deadline)
{
    uint64_t elapsed = 0;
    for (uint32_t size = LARGE; size <= BULK_MAX && elapsed < BULK_TIME; size *= 2) {
        uint64_t start = clock_now();
        if (round_trip(fd, size, 1, deadline) != 0) {
            /* Only this one's fault if it had the time: an earlier rail may have used that up. */
            if (deadline - start > STEP_TIME && start < deadline)
                probe->outcome = LARGE_LOST;
            return;
        }
        elapsed = clock_now() - start;
        probe->bytes_per_second = (float)size * SEC / (float)elapsed;
    }
}

void probes_measure(const struct card *mine, const struct card *theirs, struct visit *visit)
{
    uint64_t deadline = clock_now() + 2 * STEP_TIME;
    for (size_t i = 0; i < visit->probe_count; i++) {
        struct errand errand = {mine, theirs, .probe = &visit->probes[i]};
        if (errand.probe->outcome != WORKS)
            continue;
        int fd = finish_dialling(dial(&errand, errand.probe->port), deadline);
        if (fd < 0)
            continue;
        if (greet(fd, theirs, deadline) == 0) {
            measure_latency(fd, errand.probe, deadline);
            measure_bandwidth(fd, errand.probe, deadline);
        }
        close(fd);
    }
}
