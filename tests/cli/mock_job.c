/* mock-job SCENE RANKS: answers the weft command as a job too large to start here would. */
#include "base/clock.h"
#include "proto/status.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { RANKS_ON_A_HOST = 64 };

static struct status status_of(const char *scene, int rank, int size, uint64_t started)
{
    uint64_t now = clock_now(), age = now - started;
    struct status status = {.id = (uint64_t)rank + 1,
                            .rank = rank,
                            .size = size,
                            .time = now,
                            .waited = age,
                            .noun = "rank",
                            .program = "climate"};
    snprintf(status.host, sizeof status.host, "node%03d", rank / RANKS_ON_A_HOST);
    if (strcmp(scene, "uneven") == 0) {
        status.waited = rank == size * 2 / 3 ? age / 50 : age / 100 * (uint64_t)(55 + rank % 37);
        status.cpu_time = age;
        status.steps = status.operations = age / 100000;
        status.bytes = age / 1000;
        status_add(&status,
                   (struct status_item){.kind = ITEM_RAIL,
                                        .peer = OTHER_RANK,
                                        .name = "eth0",
                                        .size = age / 1000,
                                        .received = age / 1000,
                                        .speed = 1000},
                   1);
        return status;
    }
    status.flags = STATUS_IS_WAITING | STATUS_IS_BLOCKED;
    status.waiting_threads = 1;
    status.waiting_since = started;
    snprintf(status.call, sizeof status.call, "MPI_Recv");
    snprintf(status.caller, sizeof status.caller, "exchange\033[2J\xff");
    status_await(&status, (struct status_item){.kind = ITEM_RECEIVE,
                                               .peer = (rank + 1) % size,
                                               .size = 8,
                                               .tag = rank,
                                               .name = "MPI_COMM_WORLD"});
    if (strcmp(scene, "malformed") == 0 && rank == size - 1)
        status.items->peer = size;
    return status;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    int size = (int)strtol(argv[2], NULL, 10), listener = socket(AF_UNIX, SOCK_STREAM, 0);
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    int length = snprintf(name.sun_path + 1, sizeof name.sun_path - 1,
                          INQUIRY_PREFIX " %u %x rank 0 %d 0", geteuid(), getpid(), getpid());
    if (bind(listener, (struct sockaddr *)&name,
             offsetof(struct sockaddr_un, sun_path) + 1 + length) < 0 ||
        listen(listener, 8) < 0 || puts("ready") < 0 || fflush(stdout) != 0)
        return 1;
    uint64_t started = clock_now();
    for (int fd; (fd = accept(listener, NULL, NULL)) >= 0; close(fd)) {
        uint8_t version = WIRE_VERSION + (strcmp(argv[1], "newer") == 0);
        bool is_heard = send(fd, &version, sizeof version, MSG_NOSIGNAL) > 0;
        for (int rank = 0; is_heard && rank < size; rank++) {
            struct status status = status_of(argv[1], rank, size, started);
            is_heard = send(fd, &status, status_size(&status), MSG_NOSIGNAL) > 0;
        }
    }
    return 1;
}
