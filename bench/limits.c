/* limits [--brief] [ROW...]   mpibench's rows with no library in the way: no headers, matching or
 * requests, just shared memory or a socket. MPI only starts the two ranks and introduces them. */
#include "rows.h"

#include <errno.h>
#include <mpi.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

enum { LINES = 256, LINE_PAYLOAD = 56, CELLS = 32, CELL = 32 * KIB, SHORT_PART = 4 * KIB };

/* Rank `from` moves `size` bytes from this offset in its `out` to the other's `in`. */
typedef void move_function(int from, size_t offset, size_t size);

static void need(bool ok, const char *what)
{
    if (!ok) {
        perror(what);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
}

static void swap_with_peer(void *bytes, int size)
{
    MPI_Sendrecv_replace(bytes, size, MPI_BYTE, peer, 0, peer, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
}

static void step_with(move_function *move, struct row row)
{
    if (row.pattern == EXCHANGE) {
        fputs("the plain loops move bytes one way at a time, so they have no exchange\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    for (int i = 0; i < row.count; i++)
        move(0, (size_t)i * row.size, row.size);
    move(1, 0, row.pattern == PINGPONG ? row.size : 1);
}

/* ---- One host ---- */

static struct ring {
    struct {
        _Alignas(64) _Atomic uint64_t turn;
        char payload[LINE_PAYLOAD];
    } lines[LINES];
    _Alignas(128) _Atomic uint64_t taken;
    _Alignas(4096) char cells[CELLS][CELL];
} * rings;

static struct {
    pid_t pid;
    unsigned char *out, *in;
} far;

static void move_part(int from, size_t offset, size_t size)
{
    static uint64_t turns[2], taken;
    struct ring *ring = &rings[from];
    uint64_t turn = ++turns[from];
    bool is_short = size <= LINE_PAYLOAD;
    char *room = is_short ? ring->lines[turn % LINES].payload : ring->cells[turn % CELLS];
    if (rank == from) {
        while (turn - taken > (is_short ? LINES : CELLS))
            taken = ring->taken;
        memcpy(room, out + offset, size);
        atomic_store_explicit(&ring->lines[turn % LINES].turn, turn, memory_order_release);
    } else {
        while (ring->lines[turn % LINES].turn != turn)
            continue;
        memcpy(in + offset, room, size);
        atomic_store_explicit(&ring->taken, turn, memory_order_release);
    }
}

static void move_through_ring(int from, size_t offset, size_t size)
{
    size_t part = size <= CELL ? SHORT_PART : CELL;
    for (size_t at = 0; at < size; at += part)
        move_part(from, offset + at, size - at < part ? size - at : part);
}

static void meet(void)
{
    move_part(rank, 0, 0);
    move_part(peer, 0, 0);
}

/* Each rank copies half. */
static void move_by_attach(int from, size_t offset, size_t size)
{
    size_t at = offset + (rank == from ? 0 : size / 2);
    size_t length = rank == from ? size / 2 : size - size / 2;
    struct iovec near = {(rank == from ? out : in) + at, length};
    struct iovec distant = {(rank == from ? far.in : far.out) + at, length};
    ssize_t copied = rank == from ? process_vm_writev(far.pid, &near, 1, &distant, 1, 0)
                                  : process_vm_readv(far.pid, &near, 1, &distant, 1, 0);
    need(copied == (ssize_t)length, "cross-memory attach");
    meet();
}

static void ring_step(struct row row)
{
    step_with(move_through_ring, row);
}

static void attach_step(struct row row)
{
    step_with(row.size > CELL ? move_by_attach : move_through_ring, row);
}

static void report_one_host(int argc, char **argv)
{
    MPI_Win window;
    MPI_Aint size = rank == 0 ? 3 * sizeof *rings : 0; /* with room to align them */
    int unit;
    char *memory;
    MPI_Win_allocate_shared(size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Win_shared_query(window, 0, &size, &unit, &memory);
    rings = (struct ring *)(memory + -(uintptr_t)memory % _Alignof(struct ring));
    memset(&rings[rank], 0, sizeof *rings);
    prctl(PR_SET_PTRACER, getppid());
    far.pid = getpid();
    far.out = out;
    far.in = in;
    swap_with_peer(&far, sizeof far);
    rows_report(argc, argv, (step_function *[]){ring_step, attach_step, NULL});
    MPI_Win_free(&window);
}

/* ---- Two hosts ---- */

static int usual_socket, unpaced_socket, current_socket;

static int open_socket(const char *congestion_control)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (congestion_control)
        setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, congestion_control, strlen(congestion_control));
    return fd;
}

/* Rank 0 dials rank 1 by its host's name. */
static int connect_ranks(const char *congestion_control)
{
    struct {
        char host[256];
        struct sockaddr_in address;
    } card = {.address.sin_family = AF_INET};
    struct sockaddr *address = (struct sockaddr *)&card.address;
    socklen_t size = sizeof card.address;
    int fd = open_socket(congestion_control);
    gethostname(card.host, sizeof card.host - 1);
    need(fd >= 0 && (rank == 0 || (listen(fd, 1) == 0 && getsockname(fd, address, &size) == 0)),
         "listen");
    swap_with_peer(&card, sizeof card);
    if (rank == 1)
        return accept(fd, NULL, NULL);
    struct addrinfo *found;
    need(getaddrinfo(card.host, NULL, &(struct addrinfo){.ai_family = AF_INET}, &found) == 0,
         card.host);
    card.address.sin_addr = ((struct sockaddr_in *)found->ai_addr)->sin_addr;
    freeaddrinfo(found);
    need(connect(fd, address, size) == 0, "connect");
    return fd;
}

static void move_through_socket(int from, size_t offset, size_t size)
{
    for (size_t at = offset, end = offset + size; at < end;) {
        ssize_t moved = rank == from ? send(current_socket, out + at, end - at, MSG_DONTWAIT)
                                     : recv(current_socket, in + at, end - at, MSG_DONTWAIT);
        need(moved > 0 || (moved < 0 && errno == EAGAIN), "socket");
        at += moved > 0 ? (size_t)moved : 0;
    }
}

/* A whole window goes in one write. */
static void socket_step(int fd, struct row row)
{
    current_socket = fd;
    step_with(move_through_socket, (struct row){row.pattern, row.size * row.count, 1, false});
}

static void usual_step(struct row row)
{
    socket_step(usual_socket, row);
}

static void unpaced_step(struct row row)
{
    socket_step(unpaced_socket, row);
}

static void report_two_hosts(int argc, char **argv)
{
    usual_socket = connect_ranks(NULL);
    unpaced_socket = connect_ranks("reno");
    rows_report(argc, argv, (step_function *[]){usual_step, unpaced_step, NULL});
}

int main(int argc, char **argv)
{
    MPI_Comm host;
    int neighbours;
    rows_start(&argc, &argv);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &neighbours);
    if (neighbours == 2)
        report_one_host(argc, argv);
    else
        report_two_hosts(argc, argv);
    return MPI_Finalize();
}
