#include "engine/stats.h"

#include "base/clock.h"
#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

void stats_note_path(struct stats *stats, const char *kind, struct path_news path, const char *why)
{
    if (!stats)
        return;
    struct stats_event *event = &stats->events[stats_event_slot(stats->event_count++)];
    event->time_ms = clock_wall() / MSEC;
    event->kind = kind;
    snprintf(event->rail, sizeof event->rail, "%s", path.rail);
    snprintf(event->host, sizeof event->host, "%s", path.host);
    snprintf(event->why, sizeof event->why, "%s", why);
}

/* A parent that cannot be made shows in the last step. */
static int make_directories(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, ACCESSPERMS);
        *slash = '/';
    }
    return mkdir(path, ACCESSPERMS) == 0 || errno == EEXIST ? 0 : -errno;
}

/* Only making a file tells: permissions say little to root, or on a network file system. */
static int try_writing(const char *directory)
{
    char path[PATH_MAX + sizeof "/.weft-XXXXXX"];
    snprintf(path, sizeof path, "%s/.weft-XXXXXX", directory);
    int fd = fd_track(mkostemp(path, O_CLOEXEC));
    if (fd < 0)
        return fd;
    fd_close(fd);
    unlink(path);
    return 0;
}

/* The absolute path is kept, since the application may change its working directory. */
static int prepare_directory(const char *given, char absolute[PATH_MAX])
{
    snprintf(absolute, PATH_MAX, "%s", given);
    int status = make_directories(absolute);
    if (status == 0)
        status = realpath(given, absolute) ? try_writing(absolute) : -errno;
    if (status < 0)
        log_error("FI_WEFT_STATS: cannot write in %s: %s; it takes a directory that can be written",
                  given, error_text(-status));
    return status < 0 ? -EINVAL : 0;
}

int stats_open(const struct settings *settings, struct stats **opened)
{
    if (!*settings->stats_directory)
        return 0;
    struct stats *stats = calloc(1, sizeof *stats);
    if (!stats)
        return -ENOMEM;
    int status = prepare_directory(settings->stats_directory, stats->directory);
    if (status < 0) {
        free(stats);
        return status;
    }
    stats->is_encrypted = settings->encrypt;
    stats->started_ms = clock_wall() / MSEC;
    *opened = stats;
    return 0;
}

void stats_free(struct stats *stats)
{
    if (!stats)
        return;
    for (size_t i = 0; i < stats->peers.capacity; i++)
        free(stats->peers.slots[i].value);
    map_clear(&stats->peers);
    free(stats);
}

void stats_add_identity(struct stats *stats, struct public_id id)
{
    if (stats && stats->id_count < STATS_IDS_MAX)
        stats->ids[stats->id_count++] = id;
}

struct peer_stats *stats_for_peer(struct stats *stats, struct public_id id)
{
    if (!stats)
        return NULL;
    struct peer_stats *peer = map_get(&stats->peers, id.words[0]);
    if (peer)
        return peer;
    peer = calloc(1, sizeof *peer);
    if (!peer || map_put(&stats->peers, id.words[0], peer) < 0) {
        log_warn("FI_WEFT_STATS: a peer is left uncounted: %s", error_text(ENOMEM));
        free(peer);
        return NULL;
    }
    peer->stats = stats;
    peer->id = id;
    return peer;
}

void stats_note_channel(struct peer_stats *peer, const char *transport)
{
    if (peer)
        peer->transport = transport;
}

void stats_note_loss(struct stats *stats, const char *why)
{
    if (!stats)
        return;
    stats->lost_peers++;
    stats_note_path(stats, "lost", (struct path_news){.rail = "", .host = ""}, why ? why : "");
}
