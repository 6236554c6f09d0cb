#include "engine/worker.h"

static struct worker *worker_of(struct mesh_observer *observer)
{
    return CONTAINER_OF(observer, struct worker, rails.observer);
}

static struct rail_record *find(struct rails *rails, const char *name)
{
    for (size_t i = 0; i < rails->count; i++)
        if (strcmp(rails->at[i].name, name) == 0)
            return &rails->at[i];
    return NULL;
}

/* Only a rail's first path is an event, and its first after a failure: a large job opens many. */
static struct rail_traffic *on_path_up(struct mesh_observer *observer, struct path_news path)
{
    struct worker *worker = worker_of(observer);
    struct rails *rails = &worker->rails;
    struct rail_record *rail = find(rails, path.rail);
    if (!rail && rails->count == COUNT_OF(rails->at))
        return NULL;
    if (!rail || rail->failed_at)
        stats_note_path(worker->stats, "up", path, "");
    if (!rail) {
        rail = &rails->at[rails->count++];
        snprintf(rail->name, sizeof rail->name, "%s", path.rail);
        rail->speed = path.speed;
    }
    rail->failed_at = 0;
    return &rail->traffic;
}

static void on_failed_over(struct mesh_observer *observer, struct path_news path, const char *why)
{
    struct worker *worker = worker_of(observer);
    struct rail_record *rail = find(&worker->rails, path.rail);
    if (rail)
        rail->failed_at = worker_now(worker);
    worker->rails.failovers++;
    stats_note_path(worker->stats, "failover", path, why);
}

void rails_init(struct rails *rails)
{
    rails->observer = (struct mesh_observer){.path_up = on_path_up, .failed_over = on_failed_over};
}
