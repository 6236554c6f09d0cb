/* Cuts transfers into chunks and shares them among the paths.
 *
 * A path takes the next chunk when it has room, so unequal rails add up with no weights. Receipts
 * time each path. Near the end of the work a slow path leaves the rest to the faster, and an idle
 * path repeats chunks that another is late with, so a slow rail never holds a transfer up. */
#include "proto/mesh/session.h"

#include "base/log.h"

#include <errno.h>
#include <stdlib.h>

enum {
    SHARED_CHUNK_MAX = MIB,
    CODED_CHUNK = 2 * CHUNK_GRANULE, /* the peer unpacks one while the next is packed */
    STAGED_CHUNKS = 16,
    UNTIMED_LOAD = 2 * CHUNK_GRANULE, /* on a path of unknown rate */
    RATE_MEMORY = 8 * MIB,
    WORTH_RAILS = 256 * KIB,
    LENDING_SPEED = 5000, /* Mbit/s */
};

#define CHUNK_TIME (250 * USEC) /* what a chunk should take on one path of several */
#define RATE_LIFE (5 * SEC)
#define GUESS_LIFE (250 * MSEC) /* of a rate from a few chunks, which one stall can spoil */
#define LATE (2 * MSEC)

/* Bytes per nanosecond, or 0 if unknown. */
double stripe_rate(const struct path *path)
{
    return path->timed_ns ? (double)path->timed_bytes / (double)path->timed_ns : 0;
}

static struct chunk *chunk_new(struct session *session, struct transfer *source, size_t offset,
                               size_t size)
{
    struct chunk *chunk = pool_get(&session->mesh->chunks);
    if (!chunk) {
        session_fail_later(session, ENOMEM);
        return NULL;
    }
    *chunk =
        (struct chunk){.header = {{(uint32_t)(sizeof(struct wire_chunk) + size), FRAME_CHUNK, 0, 0},
                                  {source->id, offset}},
                       .source = source};
    source->tcp.chunks++;
    return chunk;
}

static void chunk_free(struct chunk *chunk)
{
    if (chunk->source)
        chunk->source->tcp.chunks--;
    list_remove(&chunk->link);
    free(chunk->copy);
    pool_put(chunk);
}

/* The chunk that is next in line, cut to `most` bytes unless it was cut before. */
static struct chunk *take_next(struct session *session, size_t most)
{
    if (!list_empty(&session->orphans)) {
        struct chunk *orphan = chunk_at(session->orphans.next);
        list_remove(&orphan->link);
        session->bulk_waiting -= chunk_size(orphan);
        return orphan;
    }
    struct transfer *source = list_first(&session->sources, struct transfer, link);
    if (buffer_is_coded(source->buffer))
        most = min_u64(most, CODED_CHUNK);
    size_t size = min_u64(most, source->size - source->moved);
    struct chunk *chunk = chunk_new(session, source, source->moved, size);
    if (chunk) {
        session->bulk_waiting -= size;
        if ((source->moved += size) == source->size)
            list_detach(&source->link);
    }
    return chunk;
}

static void copy_payload(struct path *path, struct chunk *chunk)
{
    if (chunk->copy)
        return;
    chunk->copy = malloc(chunk_size(chunk));
    if (chunk->copy) {
        buffer_read(chunk->source->buffer, chunk->header.chunk.offset, chunk->copy,
                    chunk_size(chunk));
    } else {
        path->broken = ENOMEM;
        session_fail_later(path->session, ENOMEM);
    }
}

/* `now` is 0 on a lone path, which is not timed. */
static void stage(struct path *path, struct chunk *chunk, uint64_t now)
{
    if (path->load == 0)
        path->busy_since = now;
    path->load += chunk_size(chunk);
    chunk->sent_at = now;
    chunk->header.frame.flags = now ? FLAG_RECEIPT : 0;
    list_append(&path->out.staged, &chunk->link);
    if (buffer_is_coded(chunk->source->buffer))
        copy_payload(path, chunk);
}

/* A chunk that belongs to no transfer. It adds nothing to the path's load, and does not time it. */
bool stripe_stage_probe(struct path *path, size_t size)
{
    char *payload = calloc(1, size);
    struct chunk *chunk = payload ? pool_get(&path->mesh->chunks) : NULL;
    if (!chunk) {
        free(payload);
        return false;
    }
    *chunk = (struct chunk){.header.frame = {(uint32_t)(sizeof(struct wire_chunk) + size),
                                             FRAME_CHUNK, FLAG_RECEIPT, 0},
                            .copy = payload};
    list_append(&path->out.staged, &chunk->link);
    return true;
}

static bool takes_chunks(const struct path *path)
{
    if (!path_works(path))
        return false;
    return path->is_lane ? path->dialled && !path->is_draining : !lanes_relieve(path);
}

/* True unless the other paths would finish all the work before this one finished its share. */
static bool helps(const struct path *path, size_t size)
{
    const struct session *session = path->session;
    if (stripe_rate(path) == 0)
        return path->load < UNTIMED_LOAD;
    double mine = (double)(path->load + size) / stripe_rate(path);
    double others_rate = 0;
    double others_work = (double)session->bulk_waiting;
    bool finishes_first = true;
    list_for_each (link, &session->paths) {
        const struct path *other = path_at(link);
        if (other == path || stripe_rate(other) == 0 || !takes_chunks(other))
            continue;
        others_rate += stripe_rate(other);
        others_work += (double)other->load;
        finishes_first &= mine <= (double)(other->load + size) / stripe_rate(other);
    }
    return finishes_first || mine <= others_work / others_rate;
}

static double time_for(const struct path *path, size_t bytes)
{
    return stripe_rate(path) > 0 ? (double)bytes / stripe_rate(path) : LATE;
}

static bool is_late(const struct chunk *chunk, const struct path *holder, const struct path *idle,
                    uint64_t now)
{
    double here = time_for(idle, chunk_size(chunk)) + (double)idle->health.round_trip;
    double there = time_for(holder, holder->load);
    double waited = (double)(now - max_u64(chunk->sent_at, holder->busy_since));
    return there > 2 * here + LATE / 2.0 || waited > 2 * (here + there) + LATE;
}

/* The newest is the one that its holder is furthest from delivering. */
static struct chunk *find_late(const struct list *chunks, const struct path *holder,
                               const struct path *idle, uint64_t now)
{
    for (const struct list *link = chunks->prev; link != chunks; link = link->prev) {
        struct chunk *chunk = chunk_at(link);
        if (chunk->source && !chunk->duplicated)
            return is_late(chunk, holder, idle, now) ? chunk : NULL;
    }
    return NULL;
}

static void repeat_late_chunk(struct path *idle, uint64_t now)
{
    list_for_each (link, &idle->session->paths) {
        struct path *holder = path_at(link);
        if (holder == idle || holder->load == 0)
            continue;
        struct chunk *late = find_late(&holder->out.staged, holder, idle, now);
        if (!late)
            late = find_late(&holder->flying, holder, idle, now);
        struct chunk *copy = late ? chunk_new(idle->session, late->source,
                                              late->header.chunk.offset, chunk_size(late))
                                  : NULL;
        if (copy) {
            late->duplicated = copy->duplicated = true;
            stage(idle, copy, now);
            return;
        }
    }
}

static void stage_among_rails(struct path *path)
{
    struct session *session = path->session;
    uint64_t now = mesh_now(path->mesh);
    uint64_t life = path->timed_bytes < RATE_MEMORY / 8 ? GUESS_LIFE : RATE_LIFE;
    if (path->load == 0 && now - path->timed_at > life)
        path->timed_bytes = path->timed_ns = 0; /* a rail that was slow gets another chance */

    size_t granules = (size_t)(stripe_rate(path) * CHUNK_TIME) / CHUNK_GRANULE;
    size_t size = min_u64(max_u64(granules, 1) * CHUNK_GRANULE, SHARED_CHUNK_MAX);
    if (!session_has_bulk(session)) {
        if (path->load == 0)
            repeat_late_chunk(path, now);
    } else if (helps(path, min_u64(size, session->bulk_waiting))) {
        struct chunk *chunk = take_next(session, size);
        if (chunk)
            stage(path, chunk, now);
    }
}

static bool expects_rail(const struct session *session)
{
    list_for_each (link, &session->paths)
        if (!path_at(link)->is_lane && path_at(link)->state != PATH_READY)
            return true;
    return false;
}

void stripe_stage(struct path *path)
{
    struct session *session = path->session;
    if (session_is_striped(session) || path->is_lane) {
        if (session->open_sources > 0 && takes_chunks(path))
            stage_among_rails(path);
        return;
    }
    /* While other rails are being dialled, leave them something to do. */
    size_t budget = expects_rail(session) ? UNTIMED_LOAD : STAGED_BYTES;
    for (size_t count = 0, bytes = 0;
         count < STAGED_CHUNKS && bytes < budget && session_has_bulk(session); count++) {
        struct chunk *chunk = take_next(session, budget);
        if (!chunk)
            return;
        stage(path, chunk, 0);
        bytes += chunk->copy ? budget : chunk_size(chunk);
    }
}

/* A path has come up. A lone one needed no receipts, but sharing the work goes by them. */
void stripe_start_sharing(struct session *session)
{
    list_for_each (link, &session->paths) {
        struct path *path = path_at(link);
        path->ack_due |= path->in.chunks != path->in.chunks_reported;
        if (path->busy_since == 0)
            path->busy_since = mesh_now(path->mesh);
    }
}

static void time_path(struct path *path, size_t bytes)
{
    uint64_t now = mesh_now(path->mesh);
    if (path->busy_since != 0 && bytes > 0) {
        if (path->timed_bytes > RATE_MEMORY || path->timed_ns > RATE_LIFE / 50) {
            path->timed_bytes /= 2;
            path->timed_ns /= 2;
        }
        path->timed_bytes += bytes;
        path->timed_ns += now - path->busy_since + 1;
        path->timed_at = now;
    }
    path->busy_since = now;
}

bool stripe_on_receipt(struct path *path, uint64_t chunks)
{
    struct session *session = path->session;
    size_t timed_bytes = 0;
    if (likely(chunks == path->receipts))
        return true;
    for (; path->receipts < chunks && !list_empty(&path->flying); path->receipts++) {
        struct chunk *chunk = chunk_at(path->flying.next);
        if (chunk_is_probe(chunk)) {
            race_on_receipt(path);
        } else {
            path->load -= chunk_size(chunk);
            timed_bytes += chunk->sent_at ? chunk_size(chunk) : 0;
            stall_end(session);
        }
        chunk_free(chunk);
    }
    if (session_is_striped(session)) {
        time_path(path, timed_bytes);
        session_urge(&session->channel);
    } else {
        path->busy_since = 0;
    }
    return path->receipts == chunks;
}

void stripe_release_path(struct path *path)
{
    struct session *session = path->session;
    list_splice(&path->flying, &path->out.staged);
    list_for_each_safe (link, &path->flying) {
        struct chunk *chunk = chunk_at(link);
        if (!chunk->source) {
            chunk_free(chunk);
            continue;
        }
        list_remove(link);
        list_append(&session->orphans, link);
        chunk->duplicated = false;
        observe_replay(path->mesh->observer, chunk_size(chunk));
        session->bulk_waiting += chunk_size(chunk);
    }
    path->load = 0;
}

/* On a slow link a copy costs little, and most leases would run out. */
static bool is_worth_lending(const struct session *session, const struct transfer *source)
{
    const struct mesh_config *config = &session->mesh->config;
    int local = session->ordered ? session->ordered->local : SOURCE_NONE;
    uint32_t speed = local >= 0 ? config->interfaces[local].speed : 0;
    return config->network->lend && source->size >= LENT_MIN && !buffer_is_coded(source->buffer) &&
           (speed == 0 || speed >= LENDING_SPEED);
}

void stripe_source_open(struct channel *channel, struct transfer *source,
                        struct transfer_hint *hint)
{
    struct session *session = session_of(channel);
    session->open_sources++;
    list_init(&source->link);
    source->moved = 0;
    source->tcp.chunks = 0;
    source->is_lent = is_worth_lending(session, source);
    *hint = (struct transfer_hint){.method = source->is_lent};
}

int stripe_source_start(struct channel *channel, struct transfer *source,
                        const struct transfer_hint *hint)
{
    struct session *session = session_of(channel);
    (void)hint;
    if (source->moved > 0 || !list_empty(&source->link))
        return -EPROTO;
    list_append(&session->sources, &source->link);
    session->bulk_waiting += source->size;
    lanes_source_started(session);
    session_urge(channel);
    stripe_note_bulk(session, source->size, 0);
    return 0;
}

void stripe_note_bulk(struct session *session, size_t size, uint64_t delay)
{
    if ((session->bulk_seen += size) < WORTH_RAILS || session->route_count < 2)
        return;
    session->bulk_seen = 0;
    rails_want_all(session, delay);
}

static void disown_chunks(struct path *path, const struct transfer *source)
{
    struct list *begun = path->out.chunk_at > 0 ? path->out.staged.next : NULL;
    list_for_each_safe (link, &path->out.staged) {
        struct chunk *chunk = chunk_at(link);
        if (chunk->source != source)
            continue;
        if (link == begun) {
            if (!path->broken)
                copy_payload(path,
                             chunk); /* the peer is in the middle of it: the rest must follow */
            chunk->source = NULL;
        } else {
            path->load -= chunk_size(chunk);
            chunk_free(chunk);
        }
    }
    list_for_each (link, &path->flying)
        if (chunk_at(link)->source == source)
            chunk_at(link)->source = NULL;
}

void stripe_source_close(struct channel *channel, struct transfer *source)
{
    struct session *session = session_of(channel);
    session->open_sources--;
    if (source->moved > 0 || !list_empty(&source->link))
        lanes_source_closed(session);
    if (!list_empty(&source->link))
        session->bulk_waiting -= source->size - source->moved;
    list_remove(&source->link);
    if (source->tcp.chunks == 0)
        return;
    list_for_each_safe (link, &session->orphans) {
        if (chunk_at(link)->source == source) {
            session->bulk_waiting -= chunk_size(chunk_at(link));
            chunk_free(chunk_at(link));
        }
    }
    list_for_each (link, &session->paths)
        disown_chunks(path_at(link), source);
}

static bool is_writing(const struct path *path, const struct transfer *source)
{
    return path->state == PATH_READY && path->out.chunk_at > 0 &&
           chunk_at(path->out.staged.next)->source == source;
}

static void give_up_path(struct path *path)
{
    if (path->is_lane)
        path_close(path);
    else
        rails_retire(path);
}

/* The path's first chunk cannot be read. Filling it up would pass wrong bytes for right ones, so
 * every path that is in the middle of that source goes, and the stream resumes on a new one. */
void stripe_fail_source(struct path *path)
{
    struct session *session = path->session;
    struct transfer *source =
        list_empty(&path->out.staged) ? NULL : chunk_at(path->out.staged.next)->source;
    give_up_path(path);
    list_for_each_safe (link, &session->paths)
        if (source && is_writing(path_at(link), source))
            give_up_path(path_at(link));
    rails_carry_on(session);
    if (!source)
        return;
    log_error("cannot send %zu bytes to %s: part of the buffer is not readable memory",
              source->size, session->host);
    session->mesh->config.events->source_failed(&session->channel, source, EFAULT);
}
