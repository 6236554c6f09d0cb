#include "support.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int rank, ranks;
uint64_t job_seed;

void start(int *argc, char ***argv)
{
    int wanted =
        *argc > 1 && strstr((*argv)[1], "threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    int provided;
    MPI_Init_thread(argc, argv, wanted, &provided);
    EXPECT(provided >= wanted, "this MPI has no MPI_THREAD_MULTIPLE");
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    static char line[BUFSIZ]; /* MPICH has left it one byte, which would split each line */
    setvbuf(stdout, line, _IOLBF, sizeof line);
}

void fail(const char *format, ...)
{
    char text[KIB];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "rank %d: %s\n", rank, text);
    MPI_Abort(WORLD, EXIT_FAILURE);
    abort();
}

void *allocate(size_t size)
{
    void *buffer = calloc(size ? size : 1, 1);
    EXPECT(buffer, "no memory for %zu bytes", size);
    return buffer;
}

uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

void fill(void *buffer, size_t size, uint64_t seed)
{
    uint64_t base = mix(seed + 1), word;
    size_t at = 0;
    for (; word = mix(base + at), at + sizeof word <= size; at += sizeof word)
        memcpy((char *)buffer + at, &word, sizeof word);
    memcpy((char *)buffer + at, &word, size - at);
}

void verify(const void *buffer, size_t size, uint64_t seed)
{
    char *expected = allocate(size);
    fill(expected, size, seed);
    if (memcmp(buffer, expected, size) != 0) {
        size_t at = 0;
        while (((const char *)buffer)[at] == expected[at])
            at++;
        fail("byte %zu of %zu is wrong (seed %llu)", at, size, (unsigned long long)seed);
    }
    free(expected);
}

void send_pattern(int size, int to, int tag)
{
    void *buffer = allocate(size);
    fill(buffer, size, tag);
    MPI_Send(buffer, size, MPI_BYTE, to, tag, WORLD);
    free(buffer);
}

void receive_pattern(int size, int from, int tag)
{
    void *buffer = allocate(size);
    MPI_Status status;
    EXPECT(MPI_Recv(buffer, size, MPI_BYTE, from, tag, WORLD, &status) == MPI_SUCCESS,
           "receiving %d bytes failed", size);
    EXPECT(count_of(&status) == size, "%d bytes came, not %d", count_of(&status), size);
    verify(buffer, size, tag);
    free(buffer);
}

int count_of(const MPI_Status *status)
{
    int count;
    MPI_Get_count(status, MPI_BYTE, &count);
    return count;
}

void enter_meeting_place(void)
{
    EXPECT(chdir("/run/cluster/tmp") == 0, "this check needs tests/cluster");
}

bool await_path(const char *path, bool present, int milliseconds)
{
    for (; milliseconds > 0 && (access(path, F_OK) == 0) != present; milliseconds--)
        usleep(1000);
    return milliseconds > 0;
}

long kib_in(const char *proc_file, const char *field)
{
    char text[8 * KIB] = "";
    FILE *file = fopen(proc_file, "r");
    EXPECT(file && fread(text, 1, sizeof text - 1, file) > 0, "cannot read %s", proc_file);
    fclose(file);
    const char *found = strstr(text, field);
    EXPECT(found, "%s has no %s", proc_file, field);
    return strtol(found + strlen(field), NULL, 10);
}

int run_rounds(int argc, char **argv, void (*round)(long number), int messages)
{
    start(&argc, &argv);
    const char *until = argc > 1 ? argv[1] : "1";
    job_seed = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    round(0);
    if (rank == 0)
        printf("seed %llu\nready\n", (unsigned long long)job_seed);

    double began = MPI_Wtime(), longest = 0;
    long rounds = 1;
    for (int done = 0; !done; rounds++) {
        double round_began = MPI_Wtime();
        round(rounds);
        done =
            until[0] == '/' ? access(until, F_OK) == 0 : MPI_Wtime() - began > strtod(until, NULL);
        MPI_Bcast(&done, 1, MPI_INT, 0, WORLD);
        longest = fmax(longest, MPI_Wtime() - round_began);
    }
    if (rank == 0)
        printf("verified_messages %ld\nlongest_round_s %.3f\n",
               rounds * messages * ranks * (ranks - 1), longest);
    return MPI_Finalize();
}
