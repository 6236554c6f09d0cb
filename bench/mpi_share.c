/* Preloaded into a rank, it samples the stack, and prints at exit in what share of the samples
 * libmpi was on it. An MPI that spins as it waits makes that the share of the time. */
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>

enum { SAMPLES_MAX = 20000, FRAMES_MAX = 32 };

static void *samples[SAMPLES_MAX][FRAMES_MAX];
static _Atomic int sample_count;

static void take_sample(int number)
{
    (void)number;
    int index = sample_count++;
    if (index <
        SAMPLES_MAX) // NOLINTNEXTLINE(bugprone-signal-handler,cert-*): safe once it is loaded
        backtrace(samples[index], FRAMES_MAX);
}

static __attribute__((constructor)) void start(void)
{
    if (!dlsym(RTLD_DEFAULT, "MPI_Init")) /* a wrapper, whose timer would outlive its exec */
        return;
    backtrace(samples[0], FRAMES_MAX); /* loads the unwinder */
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = take_sample, .sa_flags = SA_RESTART},
              NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
}

static int is_in_mpi(void *const *frames)
{
    Dl_info info;
    for (int i = 0; i < FRAMES_MAX && frames[i]; i++)
        if (dladdr(frames[i], &info) && strstr(info.dli_fname, "/libmpi"))
            return 1;
    return 0;
}

static __attribute__((destructor)) void finish(void)
{
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    int count = sample_count < SAMPLES_MAX ? sample_count : SAMPLES_MAX, inside = 0;
    for (int i = 0; i < count; i++)
        inside += is_in_mpi(samples[i]);
    if (count > 0)
        dprintf(1, "mpi_samples %d %d\n", inside, count);
}
