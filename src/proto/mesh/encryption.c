/* An encrypted connection's reads and writes, beneath its reader and writer. Replay keeps plain
 * text, and a new connection has new keys, so no nonce is used twice. A record that is not
 * authentic fails its connection, and replay mends the stream as after any other fault. */
#include "proto/mesh/session.h"

#include <errno.h>
#include <stdlib.h>

enum { CORRUPTIONS_MAX = 3 };

struct encryption *encryption_new(void)
{
    return calloc(1, sizeof(struct encryption));
}

void encryption_free(struct encryption *encryption)
{
    if (!encryption)
        return;
    cipher_wipe(&encryption->ciphers.sending);
    cipher_wipe(&encryption->ciphers.receiving);
    free(encryption->unsent.bytes);
    free(encryption->partial.bytes);
    free(encryption);
}

static bool keep(struct leftover *leftover, const char *bytes, size_t size)
{
    *leftover = (struct leftover){size > 0 ? malloc(size) : NULL, 0, size};
    if (leftover->bytes)
        memcpy(leftover->bytes, bytes, size);
    return leftover->bytes || size == 0;
}

static void release(struct leftover *leftover)
{
    free(leftover->bytes);
    *leftover = (struct leftover){0};
}

/* ---- Writing ---- */

static ssize_t write_sealed(struct connection *connection, struct iovec sealed)
{
    struct network *network = connection->mesh->config.network;
    ssize_t written = network->write(network, &connection->socket, &sealed, 1);
    rail_count_sent(connection->traffic, written > 0 ? (size_t)written : 0);
    return written;
}

ssize_t encryption_write(struct connection *connection, struct iovec *pieces, size_t count)
{
    struct encryption *encryption = connection->encryption;
    struct leftover *unsent = &encryption->unsent;
    if (unlikely(unsent->bytes)) {
        ssize_t written = write_sealed(
            connection, (struct iovec){unsent->bytes + unsent->at, unsent->end - unsent->at});
        if (written < 0)
            return written;
        if ((unsent->at += (size_t)written) == unsent->end)
            release(unsent);
        return 0;
    }
    struct iovec sealed = {connection->mesh->seal_buffer, SEAL_BUFFER_SIZE};
    ssize_t taken = records_seal(&encryption->ciphers.sending, pieces, count, &sealed);
    ssize_t written = taken < 0 ? taken : write_sealed(connection, sealed);
    if (written == -EAGAIN)
        written = 0; /* the nonces are spent, so these very bytes must go */
    if (written < 0)
        return written;
    return keep(unsent, (char *)sealed.iov_base + written, sealed.iov_len - (size_t)written)
               ? taken
               : -ENOMEM;
}

/* ---- Reading ---- */

unsigned route_recent_corruptions(const struct session *session, const struct route *route)
{
    bool is_recent = route->corruptions > 0 &&
                     mesh_now(session->mesh) < route->corrupted_at + tuning.network_memory;
    return is_recent ? route->corruptions : 0;
}

/* The others are dialled, so that there is somewhere to go if it keeps happening. */
void encryption_note_damage(struct connection *connection)
{
    struct session *session = connection->session;
    if (connection->route != NO_ROUTE) {
        struct route *route = &session->routes[connection->route];
        route->corruptions = route_recent_corruptions(session, route) + 1;
        route->corrupted_at = mesh_now(session->mesh);
    }
    if (connection->is_lane)
        fault_note(connection, EBADMSG);
    rails_want_all(session, 0);
}

bool route_is_shunned(const struct session *session, const struct route *route)
{
    return route_recent_corruptions(session, route) >= CORRUPTIONS_MAX && has_working_rail(session);
}

static int open_all(struct connection *connection, const char *bytes, size_t size)
{
    while (connection->state != CONNECTION_CLOSED) {
        struct encryption *encryption = connection->encryption;
        struct iovec plain = {connection_room(connection), 0};
        ssize_t used = record_open(&encryption->ciphers.receiving, bytes, size, &plain);
        if (used == 0)
            return keep(&encryption->partial, bytes, size) ? 0 : -ENOMEM;
        if (unlikely(used < 0)) {
            encryption_note_damage(connection);
            if (connection->state == CONNECTION_READY && !connection_has_unwritten(connection))
                connection_write_last(connection, FRAME_DAMAGED); /* so that the sender knows why */
            return (int)used;
        }
        bytes += used;
        size -= (size_t)used;
        connection_take(connection, plain.iov_len);
    }
    return 0;
}

ssize_t encryption_read(struct connection *connection, bool *was_full)
{
    struct network *network = connection->mesh->config.network;
    struct leftover *partial = &connection->encryption->partial;
    char *start = connection->mesh->open_buffer + OPEN_BUFFER_SIZE - READ_BUFFER_SIZE;
    ssize_t got =
        network->read(network, &connection->socket, &(struct iovec){start, READ_BUFFER_SIZE}, 1);
    if (got <= 0)
        return got;
    rail_count_received(connection->traffic, (size_t)got);
    size_t kept = partial->end;
    if (kept > 0) {
        memcpy(start - kept, partial->bytes, kept);
        release(partial);
    }
    *was_full = got == READ_BUFFER_SIZE;
    int status = open_all(connection, start - kept, kept + (size_t)got);
    return status < 0 ? status : got;
}

/* ---- Bytes that were dropped from the end ---- */

/* Only what follows them can show the gap. So when the far kernel has everything and its process
 * says nothing, a probe follows that is longer than any record. True while that may yet be needed.
 */
bool encryption_tick(struct connection *connection, uint64_t now)
{
    struct session *session = connection->session;
    struct encryption *encryption = connection->encryption;
    uint64_t answers = session->acknowledged + connection->receipts;
    /* A dialler that has sent only its introduction may lack the end of ours. */
    bool is_unconfirmed = !connection->dialled && encryption->ciphers.receiving.nonce == 1;
    bool is_waiting =
        connection->load > 0 || (connection == session->ordered &&
                                 (is_unconfirmed || session_in_flight(&session->channel) > 0));
    if (!is_waiting || answers != encryption->answers) {
        encryption->answers = answers;
        encryption->probe_at = 0;
    }
    if (!is_waiting || encryption->probe_at == NEVER)
        return false;
    if (encryption->probe_at == 0 || connection->has_unacked) {
        encryption->probe_at = now + tuning.dial_timeout;
    } else if (now >= encryption->probe_at && stripe_stage_probe(connection, CHUNK_GRANULE)) {
        encryption->probe_at = NEVER;
        session_urge(&session->channel);
    }
    return true;
}
