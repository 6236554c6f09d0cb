/* Starting the job, finishing it, and ending it early. */
#include "shmem/job.h"

#include "base/fd.h"
#include "base/map.h"
#include "launch/launch.h"
#include "shmem/environment.h"
#include "shmem/heap.h"
#include "shmem/net.h"
#include "shmem/segments.h"
#include "shmem/ulimits.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct job job;

static unsigned depth; /* of calls to shmem_init that await their shmem_finalize */
static pid_t owner;    /* a forked child is no PE */
static bool finishes_at_exit;
static int exit_status;
static atomic_bool is_ending;

/* What each PE tells all the others. */
struct card {
    uint64_t address_size;
    struct memfd heap;
    uint64_t heap_asked;
    uint64_t host; /* equal where memory may be shared */
};

/* ---- Ending early ---- */

/* On the helper thread, the application may hold the stream's lock and want the worker's. */
void flush_last_output(void)
{
    if (ftrylockfile(stdout) == 0)
        fflush_unlocked(stdout);
}

static void abort_others(int status)
{
    launch_abort(status, "an OpenSHMEM PE has ended the job");
}

void job_abort(int status)
{
    flush_last_output();
    abort_others(status);
    _exit(status); /* exit handlers might call the library again */
}

void fatal(const char *routine, const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!atomic_exchange(&is_ending, true)) {
        if (job.count > 0)
            log_error("PE %d: %s: %s", job.me, routine, text);
        else
            log_error("%s: %s", routine, text);
        job_abort(EXIT_FAILURE);
    }
    sleep(5); /* the thread that came first is ending the process */
    _exit(EXIT_FAILURE);
}

void out_of_memory(const char *routine)
{
    fatal(routine, "%s", error_text(ENOMEM));
}

void job_exit(int status)
{
    fflush(NULL);
    if (!atomic_exchange(&is_ending, true) && job.count > 0) {
        net_announce_exit(status);
        abort_others(status);
    }
    exit(status);
}

/* As a destructor it runs after the program's exit handlers, which may finalize, and before PMIx's
 * own. Only a handler can learn the status. */
static void note_status(int status, void *unused)
{
    (void)unused;
    exit_status = status;
}

static __attribute__((destructor)) void on_process_exit(void)
{
    int status = exit_status;
    if (getpid() != owner || atomic_load(&is_ending))
        return;
    while (depth > 0 && finishes_at_exit && status == 0)
        job_finish("the implicit finalize");
    if (depth == 0) {
        launch_leave();
        return;
    }
    /* The others would wait for this PE for ever. */
    if (job.count > 1) {
        log_error("PE %d exited with status %d without calling shmem_finalize", job.me, status);
        fflush(NULL);
        net_announce_exit(status ? status : EXIT_FAILURE);
        abort_others(status ? status : EXIT_FAILURE);
    }
    workers_exit(EXIT_IN_GOOD_ORDER);
}

void job_finish_at_exit(void)
{
    finishes_at_exit = true;
}

/* ---- Starting ---- */

static void check_launch(const char *routine, const char *failure)
{
    if (failure)
        fatal(routine, "%s", failure);
}

static void *allocate_per_pe(const char *routine, size_t size)
{
    void *memory = calloc((size_t)job.count, size);
    if (!memory)
        out_of_memory(routine);
    return memory;
}

/* As for the launcher, containers that share a kernel but not a name are different hosts. */
static uint64_t host_number(void)
{
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    return hash_text(0, name);
}

static void unmap_neighbours(void)
{
    for (int pe = 0; pe < job.count; pe++) {
        if (pe != job.me && job.heaps[pe]) {
            munmap(job.heaps[pe], job.heap_size);
            job.heaps[pe] = NULL;
        }
    }
}

static bool map_neighbours(const struct card *cards)
{
    int neighbours = 0;
    for (int pe = 0; pe < job.count; pe++)
        neighbours += pe != job.me && cards[pe].host == cards[job.me].host;
    if (!ulimits_allow_mapping(job.heap_size, neighbours))
        return false;
    for (int pe = 0; pe < job.count; pe++)
        if (pe != job.me && cards[pe].host == cards[job.me].host &&
            !(job.heaps[pe] = segments_map_heap(&cards[pe].heap)))
            return false;
    return true;
}

/* A host is one domain if every PE there has mapped every other, and otherwise each is its own. */
static void form_domains(const char *routine, const struct card *cards, bool may_share)
{
    bool *mapped_all = allocate_per_pe(routine, sizeof *mapped_all);
    bool mine = may_share && map_neighbours(cards);
    check_launch(routine, launch_exchange(&mine, mapped_all, sizeof mine));

    struct map leaders = {0}; /* by host: the entry of its lowest PE, which then speaks for all */
    for (int pe = 0; pe < job.count; pe++) {
        bool *leader = map_get(&leaders, cards[pe].host);
        if (!leader && map_put(&leaders, cards[pe].host, leader = &mapped_all[pe]) < 0)
            out_of_memory(routine);
        *leader &= mapped_all[pe];
        job.domains[pe] = (int)(leader - mapped_all);
    }
    if (!mapped_all[job.domains[job.me]]) {
        log_info("this host's PEs do not share their heaps, and go through the engine");
        unmap_neighbours();
    }
    job.is_one_domain = true;
    for (int pe = job.count; pe-- > 0;) {
        job.domains[pe] = mapped_all[job.domains[pe]] ? job.domains[pe] : pe;
        job.is_one_domain &= job.domains[pe] == 0;
    }
    map_clear(&leaders);
    free(mapped_all);
}

/* The launcher exchanges pieces of one size, so each address is padded to the longest. */
static void exchange_addresses(const char *routine, const struct card *cards,
                               const struct long_address *mine)
{
    size_t size = long_address_size(mine);
    for (int pe = 0; pe < job.count; pe++)
        size = max_u64(size, min_u64(cards[pe].address_size, sizeof *mine));
    char *all = allocate_per_pe(routine, size);
    check_launch(routine, launch_exchange(mine, all, size));
    for (int pe = 0; pe < job.count; pe++)
        net_meet(routine, pe, all + (size_t)pe * size, size);
    free(all);
}

static void meet_everyone(const char *routine, const struct settings *settings,
                          struct heap_request heap)
{
    struct card *cards = allocate_per_pe(routine, sizeof *cards);
    struct card mine = {.heap = segments_create(routine, heap.size),
                        .heap_asked = heap.asked,
                        .host = host_number()};
    struct long_address address;
    net_start(routine, settings, &address);
    mine.address_size = long_address_size(&address);
    check_launch(routine, launch_exchange(&mine, cards, sizeof mine));
    for (int pe = 0; pe < job.count; pe++) {
        if (cards[pe].heap_asked != heap.asked)
            fatal(routine, "SHMEM_SYMMETRIC_SIZE differs between this PE and PE %d", pe);
        job.heap_size = min_u64(job.heap_size, cards[pe].heap.size); /* limits may differ */
    }
    exchange_addresses(routine, cards, &address);
    job.heaps[job.me] = job.heap;
    form_domains(routine, cards, settings->shm);
    fd_close(mine.heap.fd);
    free(cards);
}

void job_start(const char *routine, int thread_level)
{
    if (depth++ > 0)
        return;
    struct launch launch;
    check_launch(routine, launch_join(&launch));
    if (owner == 0)
        on_exit(note_status, NULL);
    owner = getpid();
    struct settings settings;
    if (settings_load(&settings) < 0)
        fatal(routine, "a FI_WEFT_* setting is wrong");
    struct heap_request heap = environment_read(routine, &launch);
    settings.tcp &= launch.size > 1; /* alone, it has nobody to listen for */

    job = (struct job){.count = launch.size, .me = launch.rank, .thread_level = thread_level};
    job.heaps = allocate_per_pe(routine, sizeof *job.heaps);
    job.domains = allocate_per_pe(routine, sizeof *job.domains);
    meet_everyone(routine, &settings, heap);
    net_join_job();
    heap_start();
    net_watch_neighbour(routine);
    teams_start();
    barrier_all(routine);
}

void job_finish(const char *routine)
{
    require_init(routine);
    barrier_all(routine);
    if (--depth > 0)
        return;
    teams_finish();
    net_finish();
    check_launch(routine, launch_fence());
    heap_finish();
    unmap_neighbours();
    segments_destroy();
    free(job.heaps);
    free(job.domains);
    job = (struct job){0};
}
