/* A session's working paths: their health, failover, and which one carries the ordered stream. */
#include "proto/mesh/session.h"

#include "base/log.h"

#include <errno.h>

#define SILENCE_PATIENCE (200 * MSEC) /* after the kernel's first retransmission */
#define RETIREMENT_PATIENCE (10 * SEC)
#define RAILS_WANTED_FOR (1 * SEC)
#define FAULT_ECHO (5 * SEC)
#define FAR_ROUND_TRIP (250 * USEC) /* beyond this, another rail may well be quicker */
#define WORTH_MOVING (40 * USEC)

enum { TYPICAL_MESSAGE = 16 * KIB };

bool rails_have_healthy(const struct session *session)
{
    list_for_each (link, &session->paths)
        if (path_is_healthy(path_at(link)))
            return true;
    return false;
}

/* Beyond noise, for a small message and, where both rates are known, for a middling one. */
static bool is_clearly_quicker(const struct path *path, const struct path *other)
{
    double time = (double)path->round_trip;
    double other_time = (double)other->round_trip;
    if (stripe_rate(path) > 0 && stripe_rate(other) > 0) {
        time += TYPICAL_MESSAGE / stripe_rate(path);
        other_time += TYPICAL_MESSAGE / stripe_rate(other);
    }
    return time * 1.5 + WORTH_MOVING < other_time;
}

static void move_stream(struct session *session, struct path *path)
{
    const struct path *old = session->ordered;
    bool in_mid_frame = old && !old->broken && old->out.frames_at != old->out.frames_end;
    if (path == old || in_mid_frame)
        return;
    session->ordered = path;
    session->must_resume = true;
    path->ack_due = true; /* the last one may have gone down with the old path */
    session_urge(&session->channel);
}

static void choose_ordered(struct session *session)
{
    struct path *best = session->ordered;
    list_for_each (link, &session->paths) {
        struct path *path = path_at(link);
        if (path->state == PATH_READY &&
            (!best ||
             (path_is_healthy(path) && (!path_is_healthy(best) || is_clearly_quicker(path, best)))))
            best = path;
    }
    if (best)
        move_stream(session, best);
}

/* With both directions on one path, TCP's own acknowledgements ride on the replies. */
void rails_on_resume(struct path *path)
{
    struct session *session = path->session;
    if (!session_leads(session) && !is_clearly_quicker(session->ordered, path))
        move_stream(session, path);
}

/* If the list is full, the peer finds out by itself. */
static void tell_peer_to_drop(struct path *path, bool fault)
{
    struct session *session = path->session;
    if (session->drop_count < DROPS_MAX)
        session->drops[session->drop_count++] = (struct count_frame){
            {sizeof(struct wire_count), FRAME_DROP, fault ? FLAG_FAULT : 0, 0}, {path->id}};
}

static void carry_on(struct session *session)
{
    choose_ordered(session);
    session_urge(&session->channel);
    session_watch(session);
    dial_more(session, mesh_now(session->mesh));
}

/* Closing it outright would look like a fault to the peer. */
static void retire(struct path *path)
{
    tell_peer_to_drop(path, false);
    path_withdraw(path);
    path_want_write(path, false);
    path->since = mesh_now(path->mesh);
}

static struct socket_health check(struct path *path)
{
    struct network *network = path->mesh->config.network;
    struct socket_health health = network->health(network, &path->socket);
    path->round_trip = health.round_trip;
    return health;
}

void rails_add(struct path *path)
{
    struct session *session = path->session;
    path->state = PATH_READY;
    session->ready_paths++;
    check(path);
    log_info("path to %s (%s) from %s is up", session->host, ip_format(path->remote_ip).text,
             interface_name(path->mesh, path->local));

    /* Of two paths on one interface the newer stays: the older may be why it was dialled. */
    list_for_each (link, &session->paths) {
        struct path *other = path_at(link);
        if (other != path && other->state == PATH_READY && session_leads(session) &&
            (other->local_link == path->local_link || other->remote_link == path->remote_link))
            retire(other);
    }
    carry_on(session);
}

static void note_fault(struct path *path, int error)
{
    struct session *session = path->session;
    if (path->route != NO_ROUTE)
        session->routes[path->route].error = error;
    session->fault.error = error;
    session->fault.local = path->local;
    session->fault.remote_ip = path->remote_ip;
    session->fault.time = mesh_now(path->mesh);
}

void rails_remove(struct path *path, int error)
{
    struct session *session = path->session;
    uint64_t quiet_for = error == ETIMEDOUT ? check(path).quiet_for : 0;
    note_fault(path, error);
    tell_peer_to_drop(path, true);
    path_close(path);
    /* Keepalive reports late, and the time-out runs from when the peer was last heard. */
    if (!rails_have_healthy(session))
        session->pathless_for =
            max_u64(session->pathless_for, min_u64(quiet_for, path->mesh->config.peer_timeout / 2));
    carry_on(session);
}

void rails_on_drop(struct path *via, uint64_t id, bool fault)
{
    struct session *session = via->session;
    list_for_each (link, &session->paths) {
        struct path *path = path_at(link);
        if (path->id != id || path == via)
            continue;
        if (fault && path->state == PATH_READY)
            note_fault(path, ECONNABORTED);
        path_close(path);
        carry_on(session);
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

/* The interface's other paths have probably failed too. A word on each finds out now, and not one
 * after another as the job turns to each peer. */
static void test_paths_beside(const struct path *silent)
{
    const struct map *sessions = &silent->mesh->sessions;
    for (size_t i = 0; i < sessions->capacity; i++) {
        struct session *session = sessions->slots[i].value;
        if (!session)
            continue;
        list_for_each (link, &session->paths) {
            struct path *path = path_at(link);
            if (path_is_healthy(path) && path->local_link == silent->local_link &&
                !path->unverified) {
                path->ack_due = true;
                session_urge(&session->channel);
            }
        }
    }
}

static void examine(struct path *path, uint64_t now)
{
    struct mesh *mesh = path->mesh;
    struct socket_health health = check(path);
    path->unverified = !health.drained;
    if (!health.silent) {
        path->silent_since = 0;
        path->suspect = false;
        return;
    }
    if (path->silent_since == 0) {
        path->silent_since = now;
        if (now >= mesh->next_sweep) {
            mesh->next_sweep = now + SILENCE_PATIENCE;
            test_paths_beside(path);
        }
    }
    uint64_t patience = SILENCE_PATIENCE + 4 * health.round_trip;
    path->suspect = now - path->silent_since >= patience && health.quiet_for >= patience;
    if (path->suspect && path->route != NO_ROUTE && !path->session->routes[path->route].error)
        path->session->routes[path->route].error = ETIMEDOUT;
}

/* A tick after the fault, by when a peer that has died has taken its other paths along. */
static void report_fault(struct session *session, uint64_t now)
{
    struct mesh *mesh = session->mesh;
    int error = session->fault.error;
    if (!error || now - session->fault.time < TICK || !rails_have_healthy(session))
        return;
    session->fault.error = 0;
    uint32_t link = interface_link(mesh, session->fault.local);
    bool is_echo = now < mesh->last_fault.time + FAULT_ECHO && mesh->last_fault.link == link &&
                   strcmp(mesh->last_fault.host, session->host) == 0;
    if (!is_echo) {
        mesh->last_fault.time = now;
        mesh->last_fault.link = link;
        memcpy(mesh->last_fault.host, session->host, sizeof session->host);
    }
    const char *what = error == ETIMEDOUT      ? "it went silent"
                       : error == ECONNABORTED ? "the peer found it dead"
                                               : error_text(error);
    log_line(is_echo || session->state != SESSION_OPEN ? LEVEL_INFO : LEVEL_WARN,
             "the path to %s (%s) from %s failed: %s; carrying on from %s with nothing lost",
             session->host, ip_format(session->fault.remote_ip).text,
             interface_name(mesh, session->fault.local), what,
             interface_name(mesh, session->ordered->local));
}

bool rails_tick(struct session *session, uint64_t now)
{
    bool busy = false;
    bool stream_in_use = session->ordered && session->ordered->unverified;
    list_for_each_safe (link, &session->paths) {
        struct path *path = path_at(link);
        if (path->state == PATH_RETIRED && now - path->since >= RETIREMENT_PATIENCE)
            path_close(path);
        else if (path->state == PATH_READY && path->unverified)
            examine(path, now);
        busy |= path->state == PATH_RETIRED || (path->state == PATH_READY && path->unverified);
        if (path->state == PATH_READY && path->load > 0 && session->ready_paths > 1) {
            session_urge(&session->channel); /* an idle path may take over overdue chunks */
            busy = true;
        }
    }
    /* A silent path is kept while it is the last: it may come back before a new one can. */
    for (struct list *link = session->paths.next; link != &session->paths;) {
        bool replaceable = path_at(link)->state == PATH_READY && path_at(link)->suspect &&
                           rails_have_healthy(session);
        if (replaceable)
            rails_remove(path_at(link), ETIMEDOUT);
        link = replaceable ? session->paths.next : link->next;
    }
    choose_ordered(session);
    report_fault(session, now);
    if (stream_in_use && session->ordered && session->ordered->round_trip > FAR_ROUND_TRIP)
        rails_want_all(session, session_leads(session) ? 0 : SECOND_DIALLER_DELAY);
    return busy || session->fault.error;
}
