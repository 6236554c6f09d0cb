/* The application's hold on other processes, and the judgement of whether a loss had a cause. */
#include "process.h"

#include <errno.h>

struct contact *contact_between(struct process *self, struct process *other)
{
    if (other->index >= self->contact_count) {
        size_t count = 2 * other->index + 1;
        self->contacts = own_resize(self->contacts, count * sizeof(struct contact *));
        while (self->contact_count < count)
            self->contacts[self->contact_count++] = NULL;
    }
    struct contact **contact = &self->contacts[other->index];
    if (!*contact) {
        *contact = world_alloc(sizeof **contact);
        **contact = (struct contact){.self = self, .other = other};
    }
    return *contact;
}

static struct contact *far_side(struct contact *contact)
{
    return contact_between(contact->other, contact->self);
}

bool contact_use(struct contact *contact, struct remote *remote)
{
    process_enter(contact->self);
    if (!contact->peer &&
        remote_open(contact->self->endpoint, &contact->other->address, remote) == 0)
        contact->peer = remote->peer;
    *remote = (struct remote){contact->peer, contact->other->address.endpoint};
    return contact->peer != NULL;
}

void contact_remove(struct contact *contact)
{
    process_enter(contact->self);
    trace("removes %s", contact->other->name);
    contact->has_removed |= contact->peer != NULL;
    if (contact->peer)
        remote_close((struct remote){.peer = contact->peer});
    contact->peer = NULL;
}

struct peer *contact_peer(const struct contact *contact)
{
    const struct worker *worker = contact->self->worker;
    uint64_t key = address_id(&contact->other->address).words[0];
    return worker ? map_get(&worker->identity.peers, key) : NULL;
}

static bool has_channel(const struct contact *contact)
{
    const struct peer *peer = contact_peer(contact);
    return peer && peer->channel;
}

bool contact_is_excused(struct contact *contact)
{
    return contact->is_excused || far_side(contact)->is_excused || contact->self->heap.has_failed ||
           contact->other->heap.has_failed || contact->self->state == PROCESS_KILLED ||
           contact->other->state == PROCESS_KILLED;
}

void contact_check_at_rest(struct contact *contact)
{
    const char *name = contact->other->name;
    const struct peer *peer = contact_peer(contact);
    if (!peer)
        return;
    require(peer->request_count == 0 && list_empty(&peer->replies) && list_empty(&peer->awaiting) &&
                peer->rendezvous_by_id.count == 0,
            "operations with %s are stuck", name);
    if (!peer->channel)
        return;
    require(peer->state == PEER_OPEN, "parting from %s is stuck", name);
    require(channel_in_flight(peer->channel) == 0, "%s has not acknowledged all", name);
    require(contact->peer || !contact->has_removed || far_side(contact)->peer,
            "nobody needs the session with %s", name);
    require(has_channel(far_side(contact)), "%s has left unnoticed", name);

    /* Credit is neither made nor lost on the way. */
    const struct credit *granted = &contact_peer(far_side(contact))->credit;
    require(peer->credit.available == granted->until_refill + granted->refill_mark,
            "%s counts the credit differently", name);
}

/* ---- Losses ---- */

/* If its last acknowledgement is lost, there is no asking it again. */
static bool is_out_of_reach(struct contact *contact)
{
    return contact->other->node.behind_nat && !has_channel(far_side(contact));
}

/* A process that closes tells only those with which it has a session, and does not wait long. */
static bool may_have_missed_goodbye(struct contact *contact, const struct peer *peer)
{
    const struct process *other = contact->other;
    return other->state != PROCESS_RUNNING &&
           (!far_side(contact)->said_gone || world.paths_harmed || other->node.closed_unsent ||
            !peer->channel || !channel_was_answered(peer->channel) || contact->had_goodbye);
}

static bool closing_may_run_out_of_time(const struct contact *contact)
{
    const struct process *self = contact->self, *other = contact->other;
    return !other->worker || self->node.last_delivery + SEC > world.now ||
           max_u64(other->stopped_until, self->stopped_until) + PEER_TIMEOUT / 2 > world.now;
}

__typeof__(peer_lose) __real_peer_lose, __wrap_peer_lose;

void __wrap_peer_lose(struct peer *peer, int error, const char *why)
{
    struct contact *contact = contact_between(running_process, process_at(&peer->address));
    trace("loses %s: %s", contact->other->name, why);
    bool is_cut_off = error == ETIMEDOUT && contact->self->state == PROCESS_CLOSING;
    require(contact_is_excused(contact) || is_out_of_reach(contact) ||
                may_have_missed_goodbye(contact, peer) ||
                (is_cut_off && closing_may_run_out_of_time(contact)),
            "lost %s without cause: %s", contact->other->name, why);
    contact->is_excused = contact->has_lost = world.may_fail = true;
    __real_peer_lose(peer, error, why);
}

__typeof__(peer_say_goodbye) __real_peer_say_goodbye, __wrap_peer_say_goodbye;

bool __wrap_peer_say_goodbye(struct peer *peer)
{
    struct contact *contact = contact_between(running_process, process_at(&peer->address));
    bool was_answered = channel_was_answered(peer->channel);
    bool said = __real_peer_say_goodbye(peer);
    contact->said_gone |= said && was_answered;
    return said;
}

__typeof__(peer_on_gone) __real_peer_on_gone, __wrap_peer_on_gone;

/* Removing its address makes the engine forget that, and a later send dials in vain. */
void __wrap_peer_on_gone(struct peer *peer, bool abrupt)
{
    contact_between(running_process, process_at(&peer->address))->had_goodbye = true;
    __real_peer_on_gone(peer, abrupt);
}
