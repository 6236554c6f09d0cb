#include "ompi/front.h"

#include "base/map.h"

#include <sodium.h>
#include <stdlib.h>

struct front front;

uint64_t hash_of_host(void)
{
    return hash_text(0, opal_process_info.nodename ? opal_process_info.nodename : "");
}

static void on_lost_sends(void *owner, int error)
{
    (void)owner;
    front.lost_sends = error;
}

static void on_lost_peer(void *owner, const struct peer *peer, int error)
{
    (void)owner, (void)error;
    if (front.lost_peer)
        front.lost_peer(peer);
}

static bool open_with(const struct settings *settings)
{
    static const struct endpoint_hooks hooks = {.lost_sends = on_lost_sends,
                                                .lost_peer = on_lost_peer};
    const char *misfit = weft_component_misfit();
    if (misfit) {
        log_error("%s; rebuild weft, or use weft run --via provider", misfit);
        return false;
    }
    list_init(&front.completions);
    if (worker_open(settings, &front.worker) < 0)
        return false;
    worker_lock(front.worker);
    int status = endpoint_open(
        front.worker,
        &(struct endpoint_config){.hooks = &hooks, .rights = ACCESS_READ | ACCESS_WRITE},
        &front.endpoint);
    worker_unlock(front.worker);
    front.coll = coll_open(&(struct coll_config){
        .worker = front.worker, .endpoint = front.endpoint, .wait = front_wait_a_little});
    front.host = hash_of_host();
    if (!settings->shm)
        randombytes_buf(&front.host, sizeof front.host);
    if (status == 0 && front.coll && processes_start() == OMPI_SUCCESS)
        return true;
    front_close();
    return false;
}

bool front_open(void)
{
    struct settings settings;
    bool is_open = settings_load(&settings) == 0 && open_with(&settings);
    if (!is_open && settings.encrypt) {
        log_error("FI_WEFT_ENCRYPT is on, so this rank stops: any other transport would send in "
                  "the clear");
        exit(EXIT_FAILURE);
    }
    return is_open;
}

void front_close(void)
{
    worker_lock(front.worker);
    worker_leave_job(front.worker);
    if (front.endpoint) {
        endpoint_finish_sends(front.endpoint); /* those whose requests were freed */
        endpoint_close(front.endpoint);
    }
    worker_unlock(front.worker);
    worker_close(front.worker);
    coll_close(front.coll);
    processes_finish();
    front = (struct front){0};
}

static __attribute__((destructor)) void on_exit_without_finalize(void)
{
    workers_exit(EXIT_ABRUPT);
}
