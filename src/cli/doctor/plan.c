/* Which hosts each host probes, and over which pairs of addresses. */
#include "cli/doctor/doctor.h"

void plan_peers(size_t host, size_t host_count, struct visit visits[PEERS_MAX])
{
    size_t count = min_u64(host_count - 1, PEERS_MAX);
    for (size_t i = 0; i < count; i++) {
        size_t distance = i + 1;
        if (count < host_count - 1) {
            /* Both ways round a ring, from the neighbours to nearly the far side. */
            distance = 1 + i / 2 * ((host_count - 1) / 2 - 1) / (PEERS_MAX / 2 - 1);
            distance = i % 2 ? host_count - distance : distance;
        }
        visits[i] = (struct visit){.peer = (host + distance) % host_count};
    }
}

/* The index of the address that the routing table would send from, or -1. */
static int routed_source(const struct card *mine, struct ip to)
{
    struct ip source;
    return ip_routed_source(to, &source) == 0 ? card_find(mine, source) : -1;
}

/* Aliases share an interface, and make one rail. */
static bool is_taken(const struct visit *visit, const struct card *card, size_t index, bool is_mine)
{
    for (size_t i = 0; i < visit->probe_count; i++) {
        size_t taken = is_mine ? visit->probes[i].local : visit->probes[i].remote;
        if (card->addresses[taken].interface.link == card->addresses[index].interface.link)
            return true;
    }
    return false;
}

/* An address on the same subnet, of an interface without a rail if there is one; or -1. */
static int neighbour_of(const struct card *mine, const struct visit *visit, struct ip to)
{
    int found = -1;
    for (size_t i = 0; i < mine->address_count; i++) {
        const struct host_address *local = &mine->addresses[i];
        if (local->use != USE_YES || !interface_shares_subnet(&local->interface, to))
            continue;
        if (!is_taken(visit, mine, i, true))
            return (int)i;
        found = found < 0 ? (int)i : found;
    }
    return found;
}

enum relation { SAME_SUBNET, ROUTED, LINK_LOCAL };

static void add_rails(const struct card *mine, const struct card *theirs, struct visit *visit,
                      enum relation relation)
{
    for (size_t i = 0; i < theirs->address_count && visit->probe_count < RAILS_MAX; i++) {
        const struct interface *remote = &theirs->addresses[i].interface;
        if (theirs->addresses[i].use != USE_YES || card_find(mine, remote->ip) >= 0 ||
            is_taken(visit, theirs, i, false) ||
            ip_is_link_local(remote->ip) != (relation == LINK_LOCAL))
            continue;
        int local = relation == ROUTED ? routed_source(mine, remote->ip)
                                       : neighbour_of(mine, visit, remote->ip);
        if (local < 0)
            continue;
        bool is_real = remote->kind != INTERFACE_VIRTUAL &&
                       mine->addresses[local].interface.kind != INTERFACE_VIRTUAL;
        visit->probes[visit->probe_count++] = (struct probe){
            .local = local, .remote = i, .should_work = is_real && relation == SAME_SUBNET};
    }
}

void plan_rails(const struct card *mine, const struct card *theirs, struct visit *visit)
{
    if (theirs->port_count == 0)
        return;
    add_rails(mine, theirs, visit, SAME_SUBNET);
    add_rails(mine, theirs, visit, ROUTED);
    if (visit->probe_count == 0)
        add_rails(mine, theirs, visit, LINK_LOCAL);
}
