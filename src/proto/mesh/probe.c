/* Moves the ordered stream off a rail that has become slow.
 *
 * Chunks time their rails, but frames do not, and a long round trip may only mean that the peer is
 * computing. So each rail gets a probe at the same moment: a peer that is away delays all receipts
 * alike. Rounds follow each other for as long as another rail is twice as quick, which outlasts a
 * shaper's burst. The stream moves once that rail's lead has added up. */
#include "proto/mesh/session.h"

#include "base/log.h"

enum {
    PROBE_SIZE = CHUNK_GRANULE,
    SLOW_TICKS = 10, /* a stream that is used less steadily is not worth more connections */
};

static bool is_probed(const struct connection *connection)
{
    return connection->probe.sent_at != 0 && connection->probe.took == 0;
}

static void start_round(struct session *session, uint64_t now)
{
    struct connection *current = session->ordered;
    session->probing.round_at = now;
    session->probing.backlog =
        connection_check(current)->backlog + (current->out.frames_end - current->out.frames_at);
    list_for_each (link, &session->connections) {
        struct connection *connection = connection_at(link);
        if (is_working_rail(connection) && !is_probed(connection) &&
            stripe_stage_probe(connection, PROBE_SIZE)) {
            connection->probe.sent_at = now;
            connection->probe.took = 0;
        }
    }
    if (current->probe.sent_at != now)
        session->probing.current = NULL;
    session_urge(&session->channel);
}

/* The first other rail to have finished this round. */
static struct connection *quickest_other(const struct session *session)
{
    struct connection *best = NULL;
    list_for_each (link, &session->connections) {
        struct connection *connection = connection_at(link);
        if (connection != session->ordered && is_working_rail(connection) &&
            connection->probe.took != 0 && connection->probe.sent_at == session->probing.round_at &&
            (!best || connection->probe.took < best->probe.took))
            best = connection;
    }
    return best;
}

static void switch_rail(struct session *session, struct connection *winner, uint64_t now)
{
    struct mesh *mesh = session->mesh;
    struct connection *loser = session->ordered;
    session->probing.current = NULL;
    session->probing.slow_ticks = 0;
    if (!connection_detach_frames(loser))
        return;
    log_info("the path to %s from %s has become slow; messages move to %s", session->host,
             interface_name(mesh, loser->local), interface_name(mesh, winner->local));
    loser->avoided_until = now + 2 * tuning.rate_memory;
    winner->avoided_until = 0;
    rails_move_stream(session, winner);
    memset(&mesh->probe_pacing, 0,
           sizeof mesh->probe_pacing); /* other sessions may be on that rail too */
}

static void compare_rails(struct session *session, uint64_t now)
{
    const struct connection *current = session->ordered;
    struct connection *other = quickest_other(session);
    uint64_t own_time = is_probed(current) ? now - session->probing.round_at : current->probe.took;
    /* What the other rail would have taken with as much data ahead of its probe. */
    uint64_t other_time =
        other ? other->probe.took * (PROBE_SIZE + session->probing.backlog) / PROBE_SIZE : own_time;
    bool is_behind = own_time > 2 * other_time;
    if (is_behind && session->probing.lead + (own_time - other_time) >= tuning.probe_lead) {
        switch_rail(session, other, now);
    } else if (is_behind && !is_probed(current)) {
        session->probing.lead += own_time - other_time;
        start_round(session, now);
    } else if (!is_probed(current)) {
        session->probing.current = NULL;
    }
}

static bool is_probing(struct session *session)
{
    if (session->probing.current != session->ordered || session->state != SESSION_OPEN)
        session->probing.current = NULL;
    return session->probing.current != NULL;
}

void probe_on_receipt(struct connection *connection)
{
    struct session *session = connection->session;
    uint64_t now = mesh_now(connection->mesh);
    if (!is_probed(connection))
        return; /* it was encryption.c's */
    connection->probe.took = max_u64(now - connection->probe.sent_at, 1);
    if (is_probing(session) && session->probing.round_at != 0)
        compare_rails(session, now);
}

static bool is_worth_probing(struct session *session, uint64_t now, bool stream_in_use)
{
    const struct connection *connection = session->ordered;
    const struct mesh *mesh = session->mesh;
    bool is_slow = stream_in_use && connection && is_working_rail(connection) &&
                   connection->health.recent_round_trip > tuning.slow_round_trip &&
                   session->started_sources == 0 && session->open_sinks == 0;
    session->probing.slow_ticks = is_slow ? session->probing.slow_ticks + 1 : 0;
    return session->probing.slow_ticks >= SLOW_TICKS && session->state == SESSION_OPEN &&
           (now >= mesh->probe_pacing.next_at ||
            connection->health.recent_round_trip > 2 * mesh->probe_pacing.round_trip) &&
           routes_span_links(session);
}

static void start_probing(struct session *session, uint64_t now)
{
    struct mesh *mesh = session->mesh;
    uint64_t round_trip = session->ordered->health.recent_round_trip;
    bool is_news = round_trip > 2 * mesh->probe_pacing.round_trip;
    mesh->probe_pacing.pause = is_news
                                   ? tuning.rate_memory / 20
                                   : min_u64(2 * mesh->probe_pacing.pause, 2 * tuning.rate_memory);
    mesh->probe_pacing.next_at = now + mesh->probe_pacing.pause;
    /* It sinks slowly, or a near peer and a far one would be news in turn for ever. */
    mesh->probe_pacing.round_trip = max_u64(round_trip, mesh->probe_pacing.round_trip / 8 * 7);
    session->probing.current = session->ordered;
    session->probing.opened_at = now;
    session->probing.round_at = session->probing.lead = 0;
    rails_want_all(session, 0);
}

bool probe_tick(struct session *session, uint64_t now, bool stream_in_use)
{
    if (!is_probing(session)) {
        if (is_worth_probing(session, now, stream_in_use))
            start_probing(session, now);
    } else if (session->probing.round_at != 0) {
        compare_rails(session, now);
    } else if (session->rail_count > 1) {
        start_round(session, now);
    } else if (now >= session->probing.opened_at + tuning.bulk_linger) {
        session->probing.current = NULL;
    }
    return session->probing.current && session->probing.round_at == 0;
}
