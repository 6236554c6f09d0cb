/* The transport as a whole: opening, timers and sleep. */
#include "transport/shm/channel.h"

#include "base/barrier.h"
#include "base/fd.h"
#include "base/launcher.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#define SWEEP_INTERVAL (1 * MSEC)

/* Valgrind's memcheck cannot see another process write to this one, and would take the bytes for
 * uninitialised. It shows by the library that it preloads. */
static bool is_under_memcheck(void)
{
    const char *preloaded = getenv("LD_PRELOAD");
    return preloaded && strstr(preloaded, "vgpreload_memcheck");
}

/* Yama lets only ancestors attach. This adds the launcher's other descendants, and nobody else. */
static void let_neighbours_attach(void)
{
    pid_t launcher = launcher_process();
    if (launcher > 1)
        prctl(PR_SET_PTRACER, launcher);
}

static bool is_shortage(int status)
{
    return status == -EMFILE || status == -ENFILE || status == -ENOMEM;
}

/* Where no file can be made, neighbours find nobody listening, and take TCP. */
static int open_home(struct shm *shm)
{
    const struct settings *settings = shm->config.settings;
    void *home = NULL;
    int status = segment_create(sizeof *shm->home, &home, settings->shm ? &shm->home_fd : NULL);
    if (status < 0 && !is_shortage(status)) {
        log_warn("cannot share memory with this host's other processes: %s%s", error_text(-status),
                 settings->tcp ? "; using TCP" : "");
        status = segment_create(sizeof *shm->home, &home, NULL);
    }
    shm->home = home;
    return status;
}

int shm_open_transport(struct shm *shm, const struct transport_config *config)
{
    *shm = (struct shm){.config = *config,
                        .id = address_id(config->address),
                        .home_fd = -1,
                        .allows_attach = config->settings->cma && !is_under_memcheck(),
                        .listener = {.watch.fd = -1, .resume_at = NEVER}};
    struct list *lists[] = {&shm->hot,     &shm->busy,   &shm->borrowers, &shm->starved,
                            &shm->redials, &shm->closed, &shm->callers};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        list_init(lists[i]);
    for (size_t cell = CELLS; cell-- > 0;)
        shm->free_cells[shm->free_cell_count++] = (uint8_t)cell;
    shm->has_heavy_barrier = barrier_register(BARRIER_PROCESSES);

    if (config->settings->shm && shm->allows_attach)
        let_neighbours_attach();

    int status = open_home(shm);
    if (status == 0 && shm->home_fd >= 0)
        status = shm_listen(shm);
    if (status < 0) {
        log_error("cannot set up shared memory: %s", error_text(-status));
        shm_close_transport(shm);
    }
    return status;
}

static void free_closed(struct shm *shm)
{
    list_for_each_safe (link, &shm->closed) {
        struct shm_channel *channel = CONTAINER_OF(link, struct shm_channel, busy_link);
        if (channel->in.ring && channel->in.ring != channel->out.ring) {
            munmap(channel->in.ring, sizeof(struct ring));
            munmap(channel->far_home, sizeof(struct home));
        }
        munmap(channel->out.ring, sizeof(struct ring));
        free(channel);
    }
    list_init(&shm->closed);
}

void shm_close_transport(struct shm *shm)
{
    shm_stop_listening(shm);
    free_closed(shm);
    map_clear(&shm->channels);
    free(shm->by_bell);
    if (shm->home)
        munmap(shm->home, sizeof *shm->home);
    fd_close(shm->home_fd);
}

void shm_tick(struct shm *shm, uint64_t now)
{
    if (shm->dozing) {
        shm->dozing = false;
        atomic_store_explicit(&shm->home->asleep, false, memory_order_relaxed);
    }
    free_closed(shm);
    listener_tick(&shm->listener, now);
    if (now < shm->next_sweep)
        return;
    shm->next_sweep = now + SWEEP_INTERVAL;
    shm_sweep(shm);
    shm_connections_tick(shm, now);
}

uint64_t shm_prepare_sleep(struct shm *shm)
{
    if (!shm_demote_all(shm) || !shm_await_space(shm))
        return 0;
    shm->dozing = true;
    atomic_store(&shm->home->asleep, true); /* before the load: a sender does these in reverse */
    if (atomic_load(&shm->home->summary) != 0)
        return 0;

    /* Nothing announces the end of a peer's copy, or room in its accept queue. */
    bool must_look = !list_empty(&shm->redials) || !list_empty(&shm->closed);
    list_for_each (link, &shm->busy) {
        const struct shm_channel *channel = CONTAINER_OF(link, struct shm_channel, busy_link);
        if (channel->hung_up || (channel->finishing && channel->ring_fd < 0) ||
            (!list_empty(&channel->piping) && list_empty(&channel->starved_link)))
            return 0;
        must_look |= !list_empty(&channel->attaching);
    }
    if (must_look)
        return clock_now() + SWEEP_INTERVAL;
    return min_u64(shm->listener.resume_at, shm->caller_count > 0 ? clock_now() + SEC : NEVER);
}
