/* A session's working paths: their health, failover, and which one carries the ordered stream. */
#include "proto/mesh/session.h"

#include "base/log.h"

#include <errno.h>

#define SILENCE_PATIENCE (200 * MSEC) /* after the kernel's first retransmission */
#define RAILS_WANTED_FOR (1 * SEC)
#define FAULT_ECHO (5 * SEC)
#define FAR_ROUND_TRIP (250 * USEC) /* beyond this, another rail may well be quicker */
#define WORTH_MOVING (40 * USEC)
#define CLOGGED (5 * MSEC)

enum { TYPICAL_MESSAGE = 16 * KIB, FAULT_TICKS = 4 };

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
        if (path_is_healthy(path_at(link)) && stripe_rate(path_at(link)) > best)
            best = stripe_rate(path_at(link));
    return best;
}

/* What a middling message would take. One measure for all paths, or the stream could go round in
 * circles: an untimed path counts as the fastest. */
static double message_time(const struct path *path)
{
    double rate = stripe_rate(path) > 0 ? stripe_rate(path) : best_rate(path->session);
    /* Frames queue behind chunks, and the wait for a receipt shows how slowly those move. */
    uint64_t waited = path->load > 0 ? mesh_now(path->mesh) - path->busy_since : 0;
    return (double)max_u64(path->round_trip, waited >= CLOGGED ? waited : 0) +
           (rate > 0 ? TYPICAL_MESSAGE / rate : 0);
}

static bool is_clearly_quicker(const struct path *path, const struct path *other)
{
    return path != other && message_time(path) * 1.5 + WORTH_MOVING < message_time(other);
}

static void move_stream(struct session *session, struct path *path)
{
    const struct path *old = session->ordered;
    bool in_mid_frame = old && !old->broken && old->out.frames_at != old->out.frames_end;
    if (path == old || in_mid_frame)
        return;
    session->ordered = path;
    session->must_resume = true;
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
    if (path->state == PATH_READY && !session_leads(session) &&
        !is_clearly_quicker(session->ordered, path))
        move_stream(session, path);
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

static void carry_on(struct session *session)
{
    choose_ordered(session);
    session_urge(&session->channel);
    session_watch(session);
    dial_more(session, mesh_now(session->mesh));
}

/* Closing it here would look like a fault to the peer, so the peer closes it. */
static void retire(struct path *path)
{
    tell_peer_to_drop(path, false);
    path_withdraw(path);
    path_want_write(path, false);
}

static struct socket_health check(struct path *path)
{
    struct network *network = path->mesh->config.network;
    struct socket_health health = network->health(network, &path->socket);
    path->round_trip = health.round_trip;
    return health;
}

static struct path_news news_of(const struct session *session, int local)
{
    const struct mesh *mesh = session->mesh;
    if (local < 0)
        return (struct path_news){"lo", session->host, 0};
    return (struct path_news){interface_name(mesh, local), session->host,
                              mesh->config.interfaces[local].speed};
}

void rails_add(struct path *path)
{
    struct session *session = path->session;
    path->state = PATH_READY;
    session->ready_paths++;
    check(path);
    struct mesh_observer *observer = path->mesh->observer;
    if (observer)
        path->traffic = observer->path_up(observer, news_of(session, path->local));
    log_info("path to %s (%s) from %s is up", session->host, ip_format(path->remote_ip).text,
             interface_name(path->mesh, path->local));

    list_for_each (link, &session->paths) {
        struct path *other = path_at(link);
        /* A lone path needed no receipts, but sharing the work goes by them. */
        other->ack_due |= other->in.chunks != other->in.chunks_reported;
        if (session->ready_paths == 2)
            other->busy_since = mesh_now(path->mesh);
        /* Of two paths on one interface the newer stays: the older may be why it was dialled. */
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
    session->fault.ticks = 0;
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
            note_fault(path, ENOLINK);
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

/* A few ticks after the fault, by when a peer that has died or left has shown so on every path. */
static void report_fault(struct session *session, uint64_t now)
{
    struct mesh *mesh = session->mesh;
    int error = session->fault.error;
    if (!error || ++session->fault.ticks < FAULT_TICKS || !session->ordered ||
        !path_is_healthy(session->ordered))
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
    const char *what = error == ETIMEDOUT ? "it went silent"
                       : error == ENOLINK ? "the peer found it dead"
                                          : error_text(error);
    if (mesh->observer && session->state == SESSION_OPEN)
        mesh->observer->failed_over(mesh->observer, news_of(session, session->fault.local), what);
    log_line(is_echo || session->state != SESSION_OPEN ? LEVEL_INFO : LEVEL_WARN,
             "the path to %s (%s) from %s failed: %s; carrying on from %s with nothing lost",
             session->host, ip_format(session->fault.remote_ip).text,
             interface_name(mesh, session->fault.local), what,
             interface_name(mesh, session->ordered->local));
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
