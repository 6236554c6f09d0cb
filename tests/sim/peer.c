/* A peer's life as the engine leads it, and the judgement of whether a loss had a cause. */
#include "process.h"

#define LEAVING_DELAY (200 * MSEC)

static void try_leaving(struct timer *timer);

struct peer *peer_between(struct process *self, struct process *other)
{
    if (other->index >= self->peer_count) {
        size_t count = 2 * other->index + 1;
        self->peers = own_resize(self->peers, count * sizeof(struct peer *));
        while (self->peer_count < count)
            self->peers[self->peer_count++] = NULL;
    }
    struct peer *peer = self->peers[other->index];
    if (peer)
        return peer;
    peer = self->peers[other->index] = world_alloc(sizeof *peer);
    *peer = (struct peer){.self = self, .other = other, .leaving.fire = try_leaving};
    list_init(&peer->busy_link);
    list_init(&peer->requests);
    list_init(&peer->replies);
    list_init(&peer->flows);
    return peer;
}

static struct peer *far_side(struct peer *peer)
{
    return peer_between(peer->other, peer->self);
}

bool peer_is_excused(struct peer *peer)
{
    return peer->excused || far_side(peer)->excused || peer->self->heap.has_failed ||
           peer->other->heap.has_failed;
}

/* If its last acknowledgement is lost, there is no asking it again. */
bool peer_is_out_of_reach(struct peer *peer)
{
    return peer->other->node.behind_nat && !far_side(peer)->channel;
}

void peer_mark_busy(struct peer *peer)
{
    list_append_once(&peer->self->busy_peers, &peer->busy_link);
}

static void set_state(struct peer *peer, enum peer_state state)
{
    static const char *const names[] = {"idle", "open", "asked to part", "ending", "gone", "lost"};
    trace("%s is %s", peer->other->name, names[state]);
    peer->state = state;
    peer_mark_busy(peer);
}

static void adopt_channel(struct peer *peer, struct channel *channel)
{
    channel->owner = peer;
    peer->channel = channel;
    peer->has_received = false;
    peer->self->channels++;
    set_state(peer, PEER_OPEN);
}

static void drop_channel(struct peer *peer, enum peer_state state)
{
    set_state(peer, state);
    traffic_end_session(peer);
    if (peer->channel) {
        peer->channel->ops->close(peer->channel);
        peer->self->channels--;
    }
    peer->channel = NULL;
}

void peer_break_off(struct peer *peer)
{
    peer->excused = true;
    drop_channel(peer, PEER_LOST);
}

void peer_revive(struct peer *peer)
{
    if (peer->state == PEER_LOST)
        set_state(peer, PEER_IDLE);
}

/* ---- Leaving ---- */

static bool has_nothing_to_send(const struct peer *peer)
{
    return list_empty(&peer->requests) && list_empty(&peer->replies);
}

static bool is_at_rest(const struct peer *peer)
{
    return has_nothing_to_send(peer) && list_empty(&peer->flows);
}

static bool send_bare(struct peer *peer, enum frame_type type)
{
    if (!session_reserve(peer->channel, 0))
        return false;
    session_commit(peer->channel, (struct frame){.type = (uint8_t)type});
    session_urge(peer->channel);
    return true;
}

static void finish(struct peer *peer)
{
    set_state(peer, PEER_ENDING);
    peer->channel->ops->finish(peer->channel);
}

static void schedule_leaving(struct peer *peer)
{
    timer_hasten(&peer->leaving, world.now + random_scale(USEC, LEAVING_DELAY));
}

static void try_leaving(struct timer *timer)
{
    struct peer *peer = CONTAINER_OF(timer, struct peer, leaving);
    if (peer->self->state != PROCESS_RUNNING || peer->in_use || peer->state != PEER_OPEN)
        return;
    process_enter(peer->self);
    if (world.now >= peer->self->stopped_until && is_at_rest(peer) && send_bare(peer, FRAME_BYE))
        set_state(peer, PEER_ASKING);
    else
        timer_set(timer, world.now + LEAVING_DELAY);
}

void peer_remove(struct peer *peer)
{
    peer->in_use = false;
    schedule_leaving(peer);
}

static void on_bye(struct peer *peer)
{
    if (peer->state == PEER_ASKING ||
        (!peer->in_use && is_at_rest(peer) && send_bare(peer, FRAME_BYE))) {
        finish(peer);
        return;
    }
    traffic_reply(peer, FRAME_STAY, 0, 0);
    if (!peer->in_use)
        schedule_leaving(peer);
}

void peer_serve(struct peer *peer)
{
    if (!peer->channel) {
        if (list_empty(&peer->requests))
            return;
        struct channel *channel = mesh_connect(peer->self->mesh, &peer->other->address, NULL);
        if (!channel) {
            peer_break_off(peer);
            return;
        }
        adopt_channel(peer, channel);
    }
    if (traffic_send(peer))
        session_urge(peer->channel);
    bool must_leave = peer->self->state == PROCESS_CLOSING && peer->state != PEER_ENDING;
    if (must_leave && has_nothing_to_send(peer) && send_bare(peer, FRAME_GONE)) {
        peer->said_gone = true;
        finish(peer);
    } else if (peer->state == PEER_OPEN && (must_leave || !has_nothing_to_send(peer))) {
        peer_mark_busy(peer);
    }
}

/* ---- Events ---- */

static bool admit(void *process, struct channel *channel, const struct address *address)
{
    struct peer *peer = peer_between(process, processes[address->endpoint]);
    require(peer->state == PEER_IDLE || !peer->channel, "a second session with one peer");
    if (peer->state != PEER_IDLE)
        return false;
    adopt_channel(peer, channel);
    return true;
}

static void on_frame(struct channel *channel, struct frame frame, const void *body)
{
    struct peer *peer = channel->owner;
    require(peer->channel == channel, "a frame on a closed channel");
    trace("frame of type %u and size %u from %s", frame.type, frame.size, peer->other->name);
    peer->other->last_delivery = world.now;
    if (frame.type == FRAME_GONE)
        drop_channel(peer, PEER_GONE);
    else if (frame.type != FRAME_BYE && frame.type != FRAME_STAY)
        traffic_on_frame(peer, frame, body);
    else if (frame.type == FRAME_BYE && peer->state != PEER_ENDING)
        on_bye(peer);
    else if (peer->state == PEER_ASKING)
        set_state(peer, PEER_OPEN);
}

/* A process that closes tells only those with which it has a session, and does not wait long. */
static bool loss_has_cause(struct peer *peer)
{
    const struct process *other = peer->other;
    bool missed_goodbye = !far_side(peer)->said_gone || world.paths_harmed ||
                          other->node.closed_unsent || far_side(peer)->received == 0 ||
                          !*session_host(peer->channel);
    return peer_is_excused(peer) || peer_is_out_of_reach(peer) || other->state == PROCESS_KILLED ||
           (other->state != PROCESS_RUNNING && missed_goodbye);
}

static void on_ended(struct channel *channel, int error, const char *why)
{
    struct peer *peer = channel->owner;
    require(peer->channel == channel, "a closed channel has ended");
    if (!error) {
        require(peer->state == PEER_ENDING, "a channel ended without being finished");
        drop_channel(peer, PEER_IDLE);
        return;
    }
    trace("loses %s: %s", peer->other->name, why);
    require(loss_has_cause(peer), "lost %s without cause: %s", peer->other->name, why);
    peer_break_off(peer);
}

const struct channel_events peer_events = {
    .admit = admit,
    .frame = on_frame,
    .find_sink = traffic_find_sink,
    .sink_done = traffic_sink_done,
    .ended = on_ended,
};

void peer_check_at_rest(struct peer *peer)
{
    const char *name = peer->other->name;
    require(is_at_rest(peer), "operations with %s are stuck", name);
    if (peer->channel) {
        require(peer->state == PEER_OPEN, "parting from %s is stuck", name);
        require(session_in_flight(peer->channel) == 0, "%s has not acknowledged all", name);
        require(far_side(peer)->channel, "%s has left unnoticed", name);
    }
    if (!peer_is_excused(peer) && peer->other->state == PROCESS_RUNNING)
        require(far_side(peer)->received == peer->sent, "%s has missed requests", name);
}
