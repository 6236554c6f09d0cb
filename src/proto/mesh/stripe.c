/* Cuts transfers into chunks and shares them among the connections.
 *
 * A connection takes the next chunk when it has room, so unequal rails add up with no weights.
 * Receipts time each connection. Near the end of the work a slow connection leaves the rest to the
 * faster, and an idle connection repeats chunks that another is late with, so a slow rail never
 * holds a transfer up. */
#include "proto/mesh/session.h"

#include "base/log.h"

#include <errno.h>
#include <stdlib.h>

enum {
    SHARED_CHUNK_MAX = MIB,
    GENERIC_CHUNK = 2 * CHUNK_GRANULE, /* the peer unpacks one while the next is packed */
    STAGED_CHUNKS = 16,
    UNTIMED_LOAD = 2 * CHUNK_GRANULE, /* on a connection of unknown rate */
    RATE_MEMORY = 8 * MIB,
    ZERO_COPY_SPEED = 5000, /* Mbit/s */
};

/* Bytes per nanosecond, or 0 if unknown. */
double stripe_rate(const struct connection *connection)
{
    return connection->timed_ns ? (double)connection->timed_bytes / (double)connection->timed_ns
                                : 0;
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
    if (!list_empty(&session->resend_queue)) {
        struct chunk *chunk = chunk_at(session->resend_queue.next);
        list_remove(&chunk->link);
        session->bulk_waiting -= chunk_size(chunk);
        return chunk;
    }
    struct transfer *source = list_first(&session->sources, struct transfer, link);
    if (buffer_is_generic(source->buffer))
        most = min_u64(most, GENERIC_CHUNK);
    size_t size = min_u64(most, source->size - source->moved);
    struct chunk *chunk = chunk_new(session, source, source->moved, size);
    if (chunk) {
        session->bulk_waiting -= size;
        if ((source->moved += size) == source->size)
            list_detach(&source->link);
    }
    return chunk;
}

static void copy_payload(struct connection *connection, struct chunk *chunk)
{
    if (chunk->copy)
        return;
    chunk->copy = malloc(chunk_size(chunk));
    if (chunk->copy) {
        buffer_read(chunk->source->buffer, chunk->header.chunk.offset, chunk->copy,
                    chunk_size(chunk));
    } else {
        connection->broken = ENOMEM;
        session_fail_later(connection->session, ENOMEM);
    }
}

/* `now` is 0 on a lone connection, which is not timed. */
static void stage(struct connection *connection, struct chunk *chunk, uint64_t now)
{
    if (connection->load == 0)
        connection->busy_since = now;
    connection->load += chunk_size(chunk);
    chunk->sent_at = now;
    chunk->header.frame.flags = now ? FLAG_RECEIPT : 0;
    list_append(&connection->out.staged, &chunk->link);
    if (buffer_is_generic(chunk->source->buffer))
        copy_payload(connection, chunk);
}

/* A probe is a chunk of no transfer. It counts neither as load nor towards the rate. */
bool stripe_stage_probe(struct connection *connection, size_t size)
{
    char *payload = calloc(1, size);
    struct chunk *chunk = payload ? pool_get(&connection->mesh->chunks) : NULL;
    if (!chunk) {
        free(payload);
        return false;
    }
    *chunk = (struct chunk){.header.frame = {(uint32_t)(sizeof(struct wire_chunk) + size),
                                             FRAME_CHUNK, FLAG_RECEIPT, 0},
                            .copy = payload};
    list_append(&connection->out.staged, &chunk->link);
    return true;
}

static bool takes_chunks(const struct connection *connection)
{
    if (!connection_works(connection))
        return false;
    return connection->is_lane ? connection->dialled && !connection->is_draining
                               : !lanes_carry_chunks(connection);
}

/* True unless the others would finish all the work before this one finished its share. */
static bool helps(const struct connection *connection, size_t size)
{
    const struct session *session = connection->session;
    if (stripe_rate(connection) == 0)
        return connection->load < UNTIMED_LOAD;
    double mine = (double)(connection->load + size) / stripe_rate(connection);
    double others_rate = 0;
    double others_work = (double)session->bulk_waiting;
    bool finishes_first = true;
    list_for_each (link, &session->connections) {
        const struct connection *other = connection_at(link);
        if (other == connection || stripe_rate(other) == 0 || !takes_chunks(other))
            continue;
        others_rate += stripe_rate(other);
        others_work += (double)other->load;
        finishes_first &= mine <= (double)(other->load + size) / stripe_rate(other);
    }
    return finishes_first || mine <= others_work / others_rate;
}

static double time_for(const struct connection *connection, size_t bytes)
{
    return stripe_rate(connection) > 0 ? (double)bytes / stripe_rate(connection)
                                       : (double)tuning.queueing_max;
}

static bool is_late(const struct chunk *chunk, const struct connection *holder,
                    const struct connection *idle, uint64_t now)
{
    double here = time_for(idle, chunk_size(chunk)) + (double)idle->health.round_trip;
    double there = time_for(holder, holder->load);
    double waited = (double)(now - max_u64(chunk->sent_at, holder->busy_since));
    double margin = (double)tuning.queueing_max;
    return there > 2 * here + margin / 2 || waited > 2 * (here + there) + margin;
}

/* The newest is the one that its holder is furthest from delivering. */
static struct chunk *find_late(const struct list *chunks, const struct connection *holder,
                               const struct connection *idle, uint64_t now)
{
    for (const struct list *link = chunks->prev; link != chunks; link = link->prev) {
        struct chunk *chunk = chunk_at(link);
        if (chunk->source && !chunk->duplicated)
            return is_late(chunk, holder, idle, now) ? chunk : NULL;
    }
    return NULL;
}

static void repeat_late_chunk(struct connection *idle, uint64_t now)
{
    list_for_each (link, &idle->session->connections) {
        struct connection *holder = connection_at(link);
        if (holder == idle || holder->load == 0)
            continue;
        struct chunk *late = find_late(&holder->out.staged, holder, idle, now);
        if (!late)
            late = find_late(&holder->in_flight, holder, idle, now);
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

static void stage_among_rails(struct connection *connection)
{
    struct session *session = connection->session;
    uint64_t now = mesh_now(connection->mesh);
    uint64_t life =
        connection->timed_bytes < RATE_MEMORY / 8 ? tuning.rate_memory / 20 : tuning.rate_memory;
    if (connection->load == 0 && now - connection->timed_at > life)
        connection->timed_bytes = connection->timed_ns =
            0; /* a rail that was slow gets another chance */

    size_t granules = (size_t)(stripe_rate(connection) * (double)tuning.chunk_time) / CHUNK_GRANULE;
    size_t size = min_u64(max_u64(granules, 1) * CHUNK_GRANULE, SHARED_CHUNK_MAX);
    if (!session_has_bulk(session)) {
        if (connection->load == 0)
            repeat_late_chunk(connection, now);
    } else if (helps(connection, min_u64(size, session->bulk_waiting))) {
        struct chunk *chunk = take_next(session, size);
        if (chunk)
            stage(connection, chunk, now);
    }
}

/* A dial that has long gone unanswered probably leads nowhere. */
static bool expects_rail(const struct session *session)
{
    list_for_each (link, &session->connections) {
        const struct connection *other = connection_at(link);
        if (!other->is_lane && other->state < CONNECTION_READY &&
            (other->state != CONNECTION_CONNECTING ||
             mesh_now(session->mesh) < other->since + tuning.dial_stagger))
            return true;
    }
    return false;
}

/* Frames wait behind what is staged, so a slow rail takes less at a time. */
static size_t lone_budget(const struct connection *rail)
{
    if (expects_rail(rail->session))
        return UNTIMED_LOAD; /* leave it something to do */
    double bytes = 2 * rail->lanes.rate * (double)tuning.queueing_max;
    if (bytes == 0 || bytes >= STAGED_BYTES)
        return STAGED_BYTES;
    return max_u64((size_t)bytes / CHUNK_GRANULE * CHUNK_GRANULE, UNTIMED_LOAD);
}

void stripe_stage(struct connection *connection)
{
    struct session *session = connection->session;
    if (session_is_striped(session) || connection->is_lane) {
        if (session->open_sources > 0 && takes_chunks(connection))
            stage_among_rails(connection);
        return;
    }
    size_t budget = lone_budget(connection);
    for (size_t count = 0, bytes = 0;
         count < STAGED_CHUNKS && bytes < budget && session_has_bulk(session); count++) {
        struct chunk *chunk = take_next(session, budget);
        if (!chunk)
            return;
        stage(connection, chunk, 0);
        bytes += chunk->copy ? budget : chunk_size(chunk);
    }
}

/* A connection has come up. A lone one needed no receipts, but sharing the work goes by them. */
void stripe_start_sharing(struct session *session)
{
    list_for_each (link, &session->connections) {
        struct connection *connection = connection_at(link);
        connection->ack_due |= connection->in.chunks != connection->in.chunks_reported;
        if (connection->busy_since == 0)
            connection->busy_since = mesh_now(connection->mesh);
    }
}

static void time_connection(struct connection *connection, size_t bytes)
{
    uint64_t now = mesh_now(connection->mesh);
    if (connection->busy_since != 0 && bytes > 0) {
        if (connection->timed_bytes > RATE_MEMORY ||
            connection->timed_ns > tuning.rate_memory / 50) {
            connection->timed_bytes /= 2;
            connection->timed_ns /= 2;
        }
        connection->timed_bytes += bytes;
        connection->timed_ns += now - connection->busy_since + 1;
        connection->timed_at = now;
    }
    connection->busy_since = now;
}

bool stripe_on_receipt(struct connection *connection, uint64_t chunks)
{
    struct session *session = connection->session;
    size_t timed_bytes = 0;
    if (likely(chunks == connection->receipts))
        return true;
    for (; connection->receipts < chunks && !list_empty(&connection->in_flight);
         connection->receipts++) {
        struct chunk *chunk = chunk_at(connection->in_flight.next);
        if (chunk_is_probe(chunk)) {
            probe_on_receipt(connection);
        } else {
            connection->load -= chunk_size(chunk);
            timed_bytes += chunk->sent_at ? chunk_size(chunk) : 0;
            stall_end(session);
        }
        chunk_free(chunk);
    }
    if (session_is_striped(session)) {
        time_connection(connection, timed_bytes);
        session_urge(&session->channel);
    } else {
        connection->busy_since = 0;
    }
    return connection->receipts == chunks;
}

void stripe_release_connection(struct connection *connection)
{
    struct session *session = connection->session;
    list_splice(&connection->in_flight, &connection->out.staged);
    list_for_each_safe (link, &connection->in_flight) {
        struct chunk *chunk = chunk_at(link);
        if (!chunk->source) {
            chunk_free(chunk);
            continue;
        }
        list_remove(link);
        list_append(&session->resend_queue, link);
        chunk->duplicated = false;
        fault_count_replay(session, chunk_size(chunk));
        session->bulk_waiting += chunk_size(chunk);
    }
    connection->load = 0;
}

/* On a slow link a copy costs little, and most transfers would need revalidating. */
static bool is_worth_zero_copy(const struct session *session, const struct transfer *source)
{
    const struct mesh_config *config = &session->mesh->config;
    int local = session->ordered ? session->ordered->local : SOURCE_NONE;
    uint32_t speed = local >= 0 ? config->interfaces[local].speed : 0;
    return config->network->write_zero_copy && source->size >= tuning.zero_copy_min &&
           !buffer_is_generic(source->buffer) && (speed == 0 || speed >= ZERO_COPY_SPEED);
}

void stripe_source_open(struct channel *channel, struct transfer *source,
                        struct transfer_hint *hint)
{
    struct session *session = session_of(channel);
    session->open_sources++;
    list_init(&source->link);
    source->moved = 0;
    source->tcp.chunks = 0;
    source->is_zero_copy = is_worth_zero_copy(session, source);
    *hint = (struct transfer_hint){.method = source->is_zero_copy};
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
    if ((session->bulk_seen += size) < tuning.bulk_min || session->route_count < 2)
        return;
    session->bulk_seen = 0;
    rails_want_all(session, delay);
}

static void detach_chunks(struct connection *connection, const struct transfer *source)
{
    struct list *begun = connection->out.chunk_at > 0 ? connection->out.staged.next : NULL;
    list_for_each_safe (link, &connection->out.staged) {
        struct chunk *chunk = chunk_at(link);
        if (chunk->source != source)
            continue;
        if (link == begun) {
            if (!connection->broken)
                copy_payload(connection,
                             chunk); /* the peer is in the middle of it: the rest must follow */
            chunk->source = NULL;
        } else {
            connection->load -= chunk_size(chunk);
            chunk_free(chunk);
        }
    }
    list_for_each (link, &connection->in_flight)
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
    list_for_each_safe (link, &session->resend_queue) {
        if (chunk_at(link)->source == source) {
            session->bulk_waiting -= chunk_size(chunk_at(link));
            chunk_free(chunk_at(link));
        }
    }
    list_for_each (link, &session->connections)
        detach_chunks(connection_at(link), source);
}

static bool is_writing(const struct connection *connection, const struct transfer *source)
{
    return connection->state == CONNECTION_READY && connection->out.chunk_at > 0 &&
           chunk_at(connection->out.staged.next)->source == source;
}

static void give_up_connection(struct connection *connection)
{
    if (connection->is_lane)
        connection_close(connection);
    else
        rails_retire(connection);
}

/* The first staged chunk cannot be read. Padding it would pass wrong bytes for right ones, so every
 * connection that is in the middle of that source goes, and the stream resumes on a new one. */
void stripe_fail_source(struct connection *connection)
{
    struct session *session = connection->session;
    struct transfer *source =
        list_empty(&connection->out.staged) ? NULL : chunk_at(connection->out.staged.next)->source;
    give_up_connection(connection);
    list_for_each_safe (link, &session->connections)
        if (source && is_writing(connection_at(link), source))
            give_up_connection(connection_at(link));
    rails_update(session);
    if (!source)
        return;
    log_error("cannot send %zu bytes to %s: part of the buffer is not readable memory",
              source->size, session->host);
    session->mesh->config.events->source_failed(&session->channel, source, EFAULT);
}
