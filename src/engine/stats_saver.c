/* Keeps a worker's statistics file fresh, so that it outlives a kill. Each save replaces the file
 * whole. */
#include "base/thread.h"
#include "engine/survey/status.h"
#include "engine/worker.h"
#include "why/explanation.h"

#include <errno.h>
#include <stdlib.h>

struct rendering {
    char *text; /* null if memory ran out */
    size_t size;
};

static struct rendering render(const struct worker *worker, const char *last, bool has_ended)
{
    struct rendering rendering = {0};
    FILE *out = open_memstream(&rendering.text, &rendering.size);
    if (!out)
        return (struct rendering){0};
    stats_render(out, worker, last, has_ended);
    bool is_whole = !ferror(out);
    if (fclose(out) == 0 && is_whole)
        return rendering;
    free(rendering.text);
    return (struct rendering){0};
}

static bool write_file(const char *path, struct rendering rendering)
{
    FILE *out = fopen(path, "wxe");
    bool is_whole = out && fwrite(rendering.text, 1, rendering.size, out) == rendering.size;
    return out && fclose(out) == 0 && is_whole;
}

/* With the mutex. It frees the rendering. */
static bool save(const struct stats *stats, struct rendering rendering, bool tells_failure)
{
    char path[PATH_MAX + NAME_MAX], draft[PATH_MAX + NAME_MAX];
    uint64_t id = stats->ids[0].words[0];
    snprintf(path, sizeof path, "%s/weft-" ID_FORMAT ".json", stats->directory, id);
    snprintf(draft, sizeof draft, "%s/.weft-" ID_FORMAT, stats->directory, id);
    errno = ENOMEM;
    bool is_saved = rendering.text && write_file(draft, rendering) && rename(draft, path) == 0;
    if (!is_saved && tells_failure)
        log_error("FI_WEFT_STATS: cannot write %s: %s", path, error_text(errno));
    if (!is_saved)
        unlink(draft);
    free(rendering.text);
    return is_saved;
}

/* False once the last file has been written. */
static bool rest(struct stats *stats, uint64_t duration)
{
    struct timespec deadline = timespec_of(clock_now() + duration);
    pthread_mutex_lock(&stats->mutex);
    while (!stats->has_ended &&
           pthread_cond_timedwait(&stats->ended, &stats->mutex, &deadline) == 0)
        continue;
    bool goes_on = !stats->has_ended;
    pthread_mutex_unlock(&stats->mutex);
    return goes_on;
}

/* Leaves the lock held, unless the worker has closed meanwhile. */
static bool take_status(struct worker *worker, struct status *status)
{
    struct stats *stats = worker->stats;
    lock_enter_as_guest(&worker->lock);
    uint64_t asked_at = waiting_ask(worker);
    while (!stats->has_ended && !waiting_has_answered(worker, asked_at)) {
        lock_leave_as_guest(&worker->lock);
        rest(stats, REPORT_PATIENCE);
        lock_enter_as_guest(&worker->lock);
    }
    if (stats->has_ended) {
        lock_leave_as_guest(&worker->lock);
        return false;
    }
    status_take(worker, NULL, status);
    return true;
}

/* Two looks in quick succession tell what the rank is doing now. */
static bool render_running(struct worker *worker, struct rendering *rendering)
{
    struct status before, now;
    if (!take_status(worker, &before))
        return false;
    lock_leave_as_guest(&worker->lock);
    if (!rest(worker->stats, REPORT_PATIENCE) || !take_status(worker, &now))
        return false;
    struct rank rank = rank_judge(&before, &now);
    *rendering = render(worker, rank_summary(&rank).text, false);
    lock_leave_as_guest(&worker->lock);
    return true;
}

static void *run(void *argument)
{
    struct worker *worker = argument;
    struct stats *stats = worker->stats;
    struct rendering rendering;
    bool was_saved = true;
    pthread_setname_np(pthread_self(), "weft-stats");
    while (render_running(worker, &rendering)) {
        pthread_mutex_lock(&stats->mutex);
        if (stats->has_ended)
            free(rendering.text);
        else
            was_saved = save(stats, rendering, was_saved);
        pthread_mutex_unlock(&stats->mutex);
        if (!rest(stats, tuning.stats_interval))
            break;
    }
    return NULL;
}

int stats_start_saving(struct worker *worker)
{
    struct stats *stats = worker->stats;
    if (!stats)
        return 0;
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&stats->ended, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&stats->mutex, NULL);
    int error = thread_start(&stats->saver, NULL, run, worker);
    if (error)
        log_error("FI_WEFT_STATS: cannot start a thread: %s", error_text(error));
    return -error;
}

/* `has_ended` changes under both locks, so either serves to read it. */
void stats_save_last(struct worker *worker, const char *last)
{
    struct stats *stats = worker->stats;
    if (!stats)
        return;
    pthread_mutex_lock(&stats->mutex);
    stats->has_ended = true;
    save(stats, render(worker, last, true), true);
    pthread_cond_signal(&stats->ended);
    pthread_mutex_unlock(&stats->mutex);
}

void stats_join_saver(struct stats *stats)
{
    if (stats)
        pthread_join(stats->saver, NULL);
}
