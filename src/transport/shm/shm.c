/* The transport as a whole: opening, timers and sleep. */
#include "transport/shm/channel.h"

#include "base/fd.h"
#include "base/launcher.h"
#include "base/tuning.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

/* Valgrind's memcheck cannot see another process write to this one, and would take the bytes for
 * uninitialised. It shows by the library that it preloads. */
static bool is_under_memcheck(void)
{
    const char *preloaded = getenv("LD_PRELOAD");
    return preloaded && strstr(preloaded, "vgpreload_memcheck");
}

/* Yama lets only ancestors attach. This adds the launcher's other descendants, and nobody else. */
static void permit_cma(void)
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
static int open_segment(struct shm *shm)
{
    const struct settings *settings = shm->config.settings;
    void *segment = NULL;
    int status =
        shared_file_create(sizeof *shm->segment, &segment, settings->shm ? &shm->segment_fd : NULL);
    if (status < 0 && !is_shortage(status)) {
        log_warn("cannot share memory with this host's other processes: %s%s", error_text(-status),
                 settings->tcp ? "; using TCP" : "");
        status = shared_file_create(sizeof *shm->segment, &segment, NULL);
    }
    shm->segment = segment;
    return status;
}

int shm_open_transport(struct shm *shm, const struct transport_config *config)
{
    *shm = (struct shm){.config = *config,
                        .id = address_id(config->address),
                        .segment_fd = -1,
                        .allows_cma = config->settings->cma && !is_under_memcheck(),
                        .listener = {.watch.fd = -1, .resume_at = NEVER}};
    struct list *lists[] = {&shm->polled,  &shm->busy,      &shm->cell_holders, &shm->blocked,
                            &shm->retries, &shm->lingering, &shm->closed,       &shm->incoming};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        list_init(lists[i]);
    for (size_t cell = CELLS; cell-- > 0;)
        shm->free_cells[shm->free_cell_count++] = (uint8_t)cell;
    tuner_init(&shm->lone_tuner, (double)tuning.cma_worth / 100);
    tuner_init(&shm->exchange_tuner, 1);

    if (config->settings->shm && shm->allows_cma)
        permit_cma();

    int status = open_segment(shm);
    if (status == 0 && shm->segment_fd >= 0)
        status = shm_listen(shm);
    if (status < 0) {
        log_error("cannot set up shared memory: %s", error_text(-status));
        shm_close_transport(shm);
    }
    return status;
}

void shm_close_transport(struct shm *shm)
{
    shm_stop_listening(shm);
    shm_stop_lingering(shm);
    shm_free_closed(shm);
    map_clear(&shm->channels);
    free(shm->by_doorbell_bit);
    if (shm->segment)
        munmap(shm->segment, sizeof *shm->segment);
    fd_close(shm->segment_fd);
    explicit_bzero(&shm->config.job_key, sizeof shm->config.job_key);
}

void shm_tick(struct shm *shm, uint64_t now)
{
    if (shm->may_be_asleep) {
        shm->may_be_asleep = false;
        atomic_store_explicit(&shm->segment->asleep, false, memory_order_relaxed);
    }
    shm_free_closed(shm);
    listener_tick(&shm->listener, now);
    if (now < shm->next_retry)
        return;
    shm->next_retry = now + tuning.shm_retry_interval;
    shm_connections_tick(shm, now);
}

uint64_t shm_prepare_sleep(struct shm *shm)
{
    uint64_t now = clock_now();
    uint64_t deadline = shm_demote_all(shm, now);
    if (deadline == 0 || !shm_await_space(shm))
        return 0;
    shm->may_be_asleep = true;
    atomic_store(&shm->segment->asleep, true); /* before the load: a sender does these in reverse */
    if (atomic_load(&shm->segment->summary) != 0)
        return 0;

    /* Nothing announces the end of a peer's copy, or room in its accept queue. */
    bool must_look = !list_empty(&shm->retries) || !list_empty(&shm->closed);
    list_for_each (link, &shm->busy) {
        const struct shm_channel *channel = CONTAINER_OF(link, struct shm_channel, busy_link);
        if (channel->in.is_notified || channel->hung_up ||
            (channel->finishing && channel->ring_fd < 0) ||
            (!list_empty(&channel->pipelined) && list_empty(&channel->blocked_link)))
            return 0;
        must_look |= !list_empty(&channel->cma_transfers);
    }
    if (must_look)
        deadline = min_u64(deadline, now + tuning.shm_retry_interval);
    if (shm->incoming_count > 0)
        deadline = min_u64(deadline, now + tuning.handshake_timeout);
    return min_u64(deadline, shm->listener.resume_at);
}
