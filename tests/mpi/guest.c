/* mpi-guest WHAT: the ranks' part in tests/mpi/guest. */
#include "support.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { OWN_STATUS = 42, LATE_US = 100000, UNFETCHED = 65 * MIB };

static int ptracer;

/* The kernel may lack Yama, so this stands in front of libc's and notes what Yama would be told. */
__attribute__((visibility("default"))) int prctl(int option, ...)
{
    unsigned long words[4];
    va_list arguments;
    va_start(arguments, option);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = va_arg(arguments, unsigned long);
    va_end(arguments);
    if (option == PR_SET_PTRACER && (int)words[0] > 0)
        ptracer = (int)words[0];
    return (int)syscall(SYS_prctl, option, words[0], words[1], words[2], words[3]);
}

/* The outermost wrapper has put its parent into LAUNCHER. */
static void check_ptracer(void)
{
    const char *launcher = getenv("LAUNCHER");
    EXPECT(launcher && strtol(launcher, NULL, 10) != getppid(), "there is no wrapper");
    EXPECT(strtol(launcher, NULL, 10) == ptracer, "%d may attach, and not %s", ptracer, launcher);
}

static void check_nagle(void)
{
    const char *server = getenv("PMIX_SERVER_URI2");
    EXPECT(server, "the launcher names no PMIx server");
    long port = strtol(strrchr(server, ':') + 1, NULL, 10);
    int is_off = 0;
    for (int fd = 0; fd < FD_SETSIZE; fd++) {
        struct sockaddr_in peer = {0};
        if (getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0 &&
            peer.sin_family == AF_INET && ntohs(peer.sin_port) == port)
            getsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &is_off, &(socklen_t){sizeof is_off});
    }
    EXPECT(is_off, "Nagle's algorithm delays requests to the launcher");
}

/* The last rank ends while the first waits to receive from it, or to send to it. */
static void end_early(const char *how)
{
    int token = 0;
    for (int other = 0; other < ranks; other++)
        MPI_Sendrecv_replace(&token, 1, MPI_INT, other, 0, other, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == ranks - 1) {
        usleep(LATE_US);
        if (strcmp(how, "kill") == 0)
            raise(SIGKILL);
        exit(OWN_STATUS);
    }
    if (strcmp(how, "exit_on_sender") == 0)
        MPI_Send(allocate(UNFETCHED), UNFETCHED, MPI_BYTE, ranks - 1, 1, WORLD);
    else
        MPI_Recv(&token, 1, MPI_INT, ranks - 1, 1, WORLD, MPI_STATUS_IGNORE);
    fail("the call has returned");
}

/* Rank 0 outlives the signal, as a program that saves its state does. */
static void run_until_interrupted(void)
{
    if (rank == 0) {
        signal(SIGINT, SIG_IGN);
        signal(SIGTERM, SIG_IGN);
    }
    MPI_Barrier(WORLD);
    puts("ready");
    for (;;) {
        MPI_Barrier(WORLD);
        usleep(1000);
    }
}

/* One that is too large for the receiver's weft to take early, and one that is synchronous. */
static void free_sends(void)
{
    static int token;
    MPI_Request requests[2];
    if (rank == 0) {
        static void *bytes;
        fill(bytes = allocate(UNFETCHED), UNFETCHED, 1);
        MPI_Isend(bytes, UNFETCHED, MPI_BYTE, 1, 1, WORLD, &requests[0]);
        MPI_Issend(&token, 1, MPI_INT, 1, 2, WORLD, &requests[1]);
        MPI_Request_free(&requests[0]);
        MPI_Request_free(&requests[1]);
    } else if (rank == 1) {
        usleep(3 * LATE_US);
        receive_pattern(UNFETCHED, 0, 1);
        usleep(LATE_US);
        MPI_Recv(&token, 1, MPI_INT, 0, 2, WORLD, MPI_STATUS_IGNORE);
        puts("delivered");
    }
}

int main(int argc, char **argv)
{
    start(&argc, &argv);
    EXPECT(argc == 2, "usage: mpi-guest WHAT");
    if (strcmp(argv[1], "ptracer") == 0)
        check_ptracer();
    else if (strcmp(argv[1], "nagle") == 0)
        check_nagle();
    else if (strcmp(argv[1], "forever") == 0)
        run_until_interrupted();
    else if (strcmp(argv[1], "free") == 0)
        free_sends();
    else
        end_early(argv[1]);
    return MPI_Finalize();
}
