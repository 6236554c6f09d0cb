/* The receiving end of transfers. Each granule counts once, so a repeated chunk can neither end a
 * transfer early nor touch a buffer that has been handed back. */
#include "proto/mesh/session.h"

#include "base/log.h"

#include <errno.h>
#include <stdlib.h>

enum {
    WORD_BITS = 64,
    UNREPORTED_MAX = 16, /* chunks, that a failure would have sent again for nothing */
};

int sink_open(struct channel *channel, struct transfer *sink, struct transfer_hint *hint)
{
    struct session *session = session_of(channel);
    size_t words = divide_up(divide_up(sink->size, CHUNK_GRANULE), WORD_BITS);
    sink->moved = 0;
    sink->tcp.few_landed = 0;
    sink->tcp.landed = words > 1 ? calloc(words, sizeof(uint64_t)) : &sink->tcp.few_landed;
    if (!sink->tcp.landed)
        return -ENOMEM;
    sink->is_zero_copy = hint->method != 0;
    *hint = (struct transfer_hint){0};
    session->open_sinks++;
    /* The source dials the other rails, unless it turns out that only this side can. */
    stripe_note_bulk(session, sink->size, tuning.peer_dial_delay);
    return 0;
}

void sink_close(struct channel *channel, struct transfer *sink)
{
    struct session *session = session_of(channel);
    list_for_each (link, &session->connections)
        if (connection_at(link)->in.sink == sink)
            connection_at(link)->in.sink = NULL;
    if (sink->tcp.landed != &sink->tcp.few_landed)
        free(sink->tcp.landed);
    session->open_sinks--;
}

static bool has_landed(const struct transfer *sink, uint64_t offset)
{
    uint64_t granule = offset / CHUNK_GRANULE;
    return sink->tcp.landed[granule / WORD_BITS] >> granule % WORD_BITS & 1;
}

static void mark_landed(struct transfer *sink, uint64_t offset)
{
    uint64_t granule = offset / CHUNK_GRANULE;
    sink->tcp.landed[granule / WORD_BITS] |= (uint64_t)1 << granule % WORD_BITS;
    sink->moved += min_u64(CHUNK_GRANULE, sink->size - offset);
}

bool sink_begin_chunk(struct connection *connection, struct chunk_frame header)
{
    struct session *session = connection->session;
    struct inbound *in = &connection->in;
    uint64_t start = header.chunk.offset;
    uint64_t end = start + header.frame.size - sizeof header.chunk;
    if (header.frame.size <= sizeof header.chunk || end < start || start % CHUNK_GRANULE != 0)
        return false;
    struct transfer *sink =
        session->mesh->config.events->find_sink(&session->channel, header.chunk.id);
    if (sink && (end > sink->size || (end < sink->size && end % CHUNK_GRANULE != 0)))
        return false;
    in->sink = sink && !has_landed(sink, start) ? sink : NULL;
    in->chunk_start = in->chunk_at = start;
    in->chunk_end = end;
    in->chunk_wants_receipt = header.frame.flags & FLAG_RECEIPT;
    return true;
}

void sink_end_chunk(struct connection *connection)
{
    struct session *session = connection->session;
    struct inbound *in = &connection->in;
    struct transfer *sink = in->sink;
    in->sink = NULL;
    in->chunks++;
    /* The sender may have had only one connection when it chose not to ask. */
    bool is_shared = session->rail_count + session->lanes_in > 1;
    bool is_long =
        in->chunk_end - in->chunk_start >= STAGED_BYTES && sink && in->chunk_end < sink->size;
    if (in->chunk_wants_receipt || is_shared || is_long ||
        in->chunks - in->chunks_reported >= UNREPORTED_MAX) {
        connection->ack_due = true;
        session_urge(&session->channel);
    }
    if (!sink)
        return;
    for (uint64_t offset = in->chunk_start; offset < in->chunk_end; offset += CHUNK_GRANULE)
        if (!has_landed(sink, offset))
            mark_landed(sink, offset);
    if (sink->moved == sink->size)
        session->mesh->config.events->sink_done(&session->channel, sink, 0);
}

/* The kernel has kept what it could not store, and the rest of the chunk is discarded. */
void sink_fail(struct connection *connection)
{
    struct session *session = connection->session;
    log_error("cannot receive %zu bytes from %s: part of the buffer is not writable memory",
              connection->in.sink->size, session->host);
    session->mesh->config.events->sink_done(&session->channel, connection->in.sink, EFAULT);
}
