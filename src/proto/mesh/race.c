/* Moves the stream off a rail that has become slow.
 *
 * Chunks time their rails, but frames do not, and a long round trip may only mean that the peer is
 * computing. So it leads to a race: each rail gets a probe at the same moment, and a peer that is
 * away delays all receipts alike. Rounds follow each other for as long as another rail is twice as
 * quick, which outlasts a shaper's burst. The stream moves once the lead has added up. */
#include "proto/mesh/session.h"

#include "base/log.h"

#define DECISIVE_LEAD (50 * MSEC) /* more than a busy scheduler puts between two receipts */
#define PAUSE_MIN (250 * MSEC)
#define PAUSE_MAX (10 * SEC) /* between races that find nothing, and until a loser may be chosen \
                              */

enum {
    PROBE_SIZE = CHUNK_GRANULE,
    SLOW_TICKS = 10, /* a stream that is used less steadily is not worth more connections */
};

static bool is_probed(const struct path *path)
{
    return path->probe.sent_at != 0 && path->probe.took == 0;
}

static void start_round(struct session *session, uint64_t now)
{
    struct path *holder = session->ordered;
    session->race.round_at = now;
    session->race.backlog =
        path_check(holder)->backlog + (holder->out.frames_end - holder->out.frames_at);
    list_for_each (link, &session->paths) {
        struct path *path = path_at(link);
        if (path_is_healthy(path) && !is_probed(path) && stripe_stage_probe(path, PROBE_SIZE)) {
            path->probe.sent_at = now;
            path->probe.took = 0;
        }
    }
    if (holder->probe.sent_at != now)
        session->race.holder = NULL;
    session_urge(&session->channel);
}

/* The first other rail to have finished this round. */
static struct path *best_rival(const struct session *session)
{
    struct path *best = NULL;
    list_for_each (link, &session->paths) {
        struct path *path = path_at(link);
        if (path != session->ordered && path_is_healthy(path) && path->probe.took != 0 &&
            path->probe.sent_at == session->race.round_at &&
            (!best || path->probe.took < best->probe.took))
            best = path;
    }
    return best;
}

static void hand_over(struct session *session, struct path *winner, uint64_t now)
{
    struct mesh *mesh = session->mesh;
    struct path *loser = session->ordered;
    session->race.holder = NULL;
    session->race.slow_ticks = 0;
    if (!path_detach_frames(loser))
        return;
    log_info("the path to %s from %s has become slow; messages move to %s", session->host,
             interface_name(mesh, loser->local), interface_name(mesh, winner->local));
    loser->shunned_until = now + PAUSE_MAX;
    winner->shunned_until = 0;
    rails_move_stream(session, winner);
    memset(&mesh->races, 0, sizeof mesh->races); /* other sessions may be on that rail too */
}

static void judge(struct session *session, uint64_t now)
{
    const struct path *holder = session->ordered;
    struct path *rival = best_rival(session);
    uint64_t own_time = is_probed(holder) ? now - session->race.round_at : holder->probe.took;
    /* What the rival would have taken with the holder's backlog ahead of its probe. */
    uint64_t rival_time =
        rival ? rival->probe.took * (PROBE_SIZE + session->race.backlog) / PROBE_SIZE : own_time;
    bool is_behind = own_time > 2 * rival_time;
    if (is_behind && session->race.lead + (own_time - rival_time) >= DECISIVE_LEAD) {
        hand_over(session, rival, now);
    } else if (is_behind && !is_probed(holder)) {
        session->race.lead += own_time - rival_time;
        start_round(session, now);
    } else if (!is_probed(holder)) {
        session->race.holder = NULL;
    }
}

static bool is_on(struct session *session)
{
    if (session->race.holder != session->ordered || session->state != SESSION_OPEN)
        session->race.holder = NULL;
    return session->race.holder != NULL;
}

void race_on_receipt(struct path *path)
{
    struct session *session = path->session;
    uint64_t now = mesh_now(path->mesh);
    path->probe.took = max_u64(now - path->probe.sent_at, 1);
    if (is_on(session) && session->race.round_at != 0)
        judge(session, now);
}

static bool is_worth_a_race(struct session *session, uint64_t now, bool stream_in_use)
{
    const struct path *path = session->ordered;
    const struct mesh *mesh = session->mesh;
    bool is_slow = stream_in_use && path && path_is_healthy(path) &&
                   path->health.recent_round_trip > FAR_ROUND_TRIP &&
                   session->started_sources == 0 && session->open_sinks == 0;
    session->race.slow_ticks = is_slow ? session->race.slow_ticks + 1 : 0;
    return session->race.slow_ticks >= SLOW_TICKS && session->state == SESSION_OPEN &&
           (now >= mesh->races.next_at ||
            path->health.recent_round_trip > 2 * mesh->races.round_trip) &&
           routes_span_links(session);
}

static void open_race(struct session *session, uint64_t now)
{
    struct mesh *mesh = session->mesh;
    uint64_t round_trip = session->ordered->health.recent_round_trip;
    bool is_news = round_trip > 2 * mesh->races.round_trip;
    mesh->races.pause = is_news ? PAUSE_MIN : min_u64(2 * mesh->races.pause, PAUSE_MAX);
    mesh->races.next_at = now + mesh->races.pause;
    mesh->races.round_trip = round_trip;
    session->race.holder = session->ordered;
    session->race.opened_at = now;
    session->race.round_at = session->race.lead = 0;
    rails_want_all(session, 0);
}

bool race_tick(struct session *session, uint64_t now, bool stream_in_use)
{
    if (!is_on(session)) {
        if (is_worth_a_race(session, now, stream_in_use))
            open_race(session, now);
    } else if (session->race.round_at != 0) {
        judge(session, now);
    } else if (session->ready_paths > 1) {
        start_round(session, now);
    } else if (now >= session->race.opened_at + RAILS_WANTED_FOR) {
        session->race.holder = NULL;
    }
    return session->race.holder && session->race.round_at == 0;
}
