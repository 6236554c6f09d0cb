/* A session's working paths: their health, failover, and which one carries the ordered stream. */
#include "proto/mesh/session.h"

#include "base/log.h"

#include <errno.h>
#include <math.h>

#define WORTH_MOVING (40 * USEC)
#define CLOGGED (5 * MSEC)
#define WINDOW_ROUND_TRIP (1 * MSEC) /* that REPLAY_WINDOW covers at 2 GB/s */

enum {
    TYPICAL_MESSAGE = 16 * KIB,
    REPLAY_WINDOW_MAX = 32 * MIB, /* bounds what a far peer that is away can make this side hold */
};

bool rails_have_healthy(const struct session *session)
{
    list_for_each (link, &session->paths)
        if (path_is_healthy(path_at(link)))
            return true;
    return false;
}

static double best_rate(const struct session *session)
{
    double best = 0;
    list_for_each (link, &session->paths)
        if (path_is_healthy(path_at(link)) && lanes_rate(path_at(link)) > best)
            best = lanes_rate(path_at(link));
    return best;
}

/* What a middling message would take. One measure for all paths, or the stream could go round in
 * circles: an untimed path counts as the fastest. */
static double message_time(const struct path *path)
{
    uint64_t now = mesh_now(path->mesh);
    if (now < path->shunned_until)
        return HUGE_VAL;
    double rate = lanes_rate(path) > 0 ? lanes_rate(path) : best_rate(path->session);
    /* Frames queue behind chunks, and the wait for a receipt shows how slowly those move. */
    uint64_t waited = path->load > 0 ? now - path->busy_since : 0;
    return (double)max_u64(path->health.round_trip, waited >= CLOGGED ? waited : 0) +
           (rate > 0 ? TYPICAL_MESSAGE / rate : 0);
}

static bool is_clearly_quicker(const struct path *path, const struct path *other)
{
    return path != other && message_time(path) * 1.5 + WORTH_MOVING < message_time(other);
}

void rails_move_stream(struct session *session, struct path *path)
{
    const struct path *old = session->ordered;
    bool in_mid_frame = old && !old->broken && old->out.frames_at != old->out.frames_end;
    if (path == old || in_mid_frame)
        return;
    session->ordered = path;
    session->must_resume = true;
    session->window = min_u64(
        max_u64(path->health.round_trip / WINDOW_ROUND_TRIP, 1) * REPLAY_WINDOW, REPLAY_WINDOW_MAX);
    /* The last acknowledgement, and word of retired paths, may have gone down with the old path. */
    path->ack_due = true;
    list_for_each (link, &session->paths)
        path_at(link)->drop_told = false;
    session_urge(&session->channel);
}

static void choose_ordered(struct session *session)
{
    struct path *best = session->ordered;
    list_for_each (link, &session->paths) {
        struct path *path = path_at(link);
        if (path->state == PATH_READY && !path->is_lane &&
            (!best ||
             (path_is_healthy(path) && (!path_is_healthy(best) || is_clearly_quicker(path, best)))))
            best = path;
    }
    if (best)
        rails_move_stream(session, best);
}

/* With both directions on one path, TCP's own acknowledgements ride on the replies. */
void rails_on_resume(struct path *path)
{
    struct session *session = path->session;
    if (path->state == PATH_READY && !session_leads(session) &&
        !is_clearly_quicker(session->ordered, path))
        rails_move_stream(session, path);
}

/* If the list is full, the peer finds a fault by itself, and hears of a retirement a tick later. */
static void tell_peer_to_drop(struct path *path, bool fault)
{
    struct session *session = path->session;
    path->drop_told = session->drop_count < DROPS_MAX;
    session_urge(&session->channel);
    if (path->drop_told)
        session->drops[session->drop_count++] = (struct count_frame){
            {sizeof(struct wire_count), FRAME_DROP, fault ? FLAG_FAULT : 0, 0}, {path->id}};
}

void rails_carry_on(struct session *session)
{
    choose_ordered(session);
    session_urge(&session->channel);
    session_watch(session);
    if (fault_is_in_doubt(session))
        rails_want_all(session, 0);
    dial_more(session, mesh_now(session->mesh));
}

/* Closing it here would look like a fault to the peer, so the peer closes it. */
void rails_retire(struct path *path)
{
    tell_peer_to_drop(path, false);
    path_withdraw(path);
    path_want_write(path, false);
}

void rails_add(struct path *path)
{
    struct session *session = path->session;
    path->state = PATH_READY;
    session->ready_paths++;
    path_check(path);
    struct mesh *mesh = path->mesh;
    struct path_news news = {"lo", session->host, 0};
    if (path->local >= 0)
        news = (struct path_news){interface_name(mesh, path->local), session->host,
                                  mesh->config.interfaces[path->local].speed};
    if (mesh->observer)
        path->traffic = mesh->observer->path_up(mesh->observer, news);
    log_info("path to %s (%s) from %s is up", session->host, ip_format(path->remote_ip).text,
             interface_name(path->mesh, path->local));

    stripe_start_sharing(session);
    list_for_each (link, &session->paths) {
        struct path *other = path_at(link);
        /* Of two paths on one interface the newer stays: the older may be why it was dialled. */
        if (other != path && other->state == PATH_READY && !other->is_lane &&
            session_leads(session) &&
            (other->local_link == path->local_link || other->remote_link == path->remote_link))
            rails_retire(other);
    }
    rails_carry_on(session);
}

void rails_abandon(struct path *path, int error)
{
    struct session *session = path->session;
    uint64_t quiet_for = error == ETIMEDOUT ? path_check(path)->quiet_for : 0;
    session->hung_up |= path->hung_up;
    fault_note(path, error);
    if (!path->suspect)
        stall_note_failure(path, error);
    tell_peer_to_drop(path, true);
    path_close(path);
    /* Keepalive reports late, and the time-out runs from when the peer was last heard. */
    if (!rails_have_healthy(session))
        session->pathless_for =
            max_u64(session->pathless_for, min_u64(quiet_for, path->mesh->config.peer_timeout / 2));
}

void rails_remove(struct path *path, int error)
{
    rails_abandon(path, error);
    rails_carry_on(path->session);
}

void rails_on_drop(struct path *via, uint64_t id, bool fault)
{
    struct session *session = via->session;
    list_for_each (link, &session->paths) {
        struct path *path = path_at(link);
        if (path->id != id || path == via)
            continue;
        if (fault && path->state == PATH_READY && !path->is_lane)
            fault_note(path, ENOLINK);
        path_close(path);
        rails_carry_on(session);
        return;
    }
}

void rails_want_all(struct session *session, uint64_t delay)
{
    uint64_t now = mesh_now(session->mesh);
    bool is_news = now >= session->rails_wanted_until;
    session->rails_wanted_until = now + RAILS_WANTED_FOR;
    if (is_news || now + delay < session->rails_wanted_from) {
        session->rails_wanted_from = now + delay;
        session_watch(session);
        dial_more(session, now);
    }
}

static void examine(struct path *path, uint64_t now)
{
    const struct socket_health *health = path_check(path);
    bool was_suspect = path->suspect;
    path->unverified = !health->drained;
    if (!health->silent)
        path->silent_since = 0;
    else if (path->silent_since == 0)
        path->silent_since = now;
    uint64_t patience = SILENCE_PATIENCE + 4 * health->round_trip;
    path->suspect =
        health->silent && now - path->silent_since >= patience && health->quiet_for >= patience;
    if (!path->suspect)
        return;
    if (!was_suspect)
        stall_note_silence(path);
    if (path->is_lane)
        return;
    if (!was_suspect)
        stall_note_failure(path, ETIMEDOUT);
    if (path->route != NO_ROUTE && !path->session->routes[path->route].error)
        path->session->routes[path->route].error = ETIMEDOUT;
}

/* With no path to tell it on, only closing stops the peer from relying on this one. */
static void tend_retired(struct path *path)
{
    if (!rails_have_healthy(path->session))
        path_close(path);
    else if (!path->drop_told)
        tell_peer_to_drop(path, false);
}

bool rails_tick(struct session *session, uint64_t now)
{
    bool busy = false;
    bool stream_in_use = session->ordered && session->ordered->unverified;
    list_for_each_safe (link, &session->paths) {
        struct path *path = path_at(link);
        if (path->state == PATH_RETIRED)
            tend_retired(path);
        else if (path->state == PATH_READY && path->unverified)
            examine(path, now);
        busy |= path->state == PATH_READY && path->unverified;
        if (path->state == PATH_READY && path->load > 0 && session_is_striped(session)) {
            session_urge(&session->channel); /* an idle path may take over overdue chunks */
            busy = true;
        }
    }
    /* A silent path is kept while it is the last: it may come back before a new one can. */
    for (struct list *link = session->paths.next; link != &session->paths;) {
        bool replaceable = path_at(link)->state == PATH_READY && path_at(link)->suspect &&
                           !path_at(link)->is_lane && rails_have_healthy(session);
        if (replaceable)
            rails_remove(path_at(link), ETIMEDOUT);
        link = replaceable ? session->paths.next : link->next;
    }
    choose_ordered(session);
    fault_tick(session, now);
    busy |= lanes_tick(session, now);
    busy |= race_tick(session, now, stream_in_use);
    if (stream_in_use && session->ordered && session->ordered->health.round_trip > FAR_ROUND_TRIP)
        rails_want_all(session, session_leads(session) ? 0 : SECOND_DIALLER_DELAY);
    return busy || session->fault.error;
}
