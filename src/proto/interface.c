#include "proto/interface.h"

/* Each weight outranks all those below it together. */
enum {
    PER_TIER = 2048,
    SAME_SUBNET = 1024,
    PER_DOUBLING_OF_SPEED = 4,
    IPV4 = 1, /* shorter headers, and more of them fit an address */
    ASSUMED_SPEED = 1000,
};

/* Every port of a guest or container has a link-local address, which leads to no other host. */
static int tier_of(const struct interface *interface)
{
    static const int tiers[][2] = {[INTERFACE_PLAIN] = {6, 4},
                                   [INTERFACE_VIRTUAL] = {5, 3},
                                   [INTERFACE_NO_CARRIER] = {2, 1},
                                   [INTERFACE_LOOPBACK] = {0, 0}};
    return tiers[interface->kind][ip_is_link_local(interface->ip)];
}

int interface_score(const struct interface *interface)
{
    unsigned speed = interface->speed ? interface->speed : ASSUMED_SPEED;
    int doublings = 31 - __builtin_clz(speed);
    return tier_of(interface) * PER_TIER + doublings * PER_DOUBLING_OF_SPEED +
           (ip_is_v4(interface->ip) ? IPV4 : 0);
}

int interface_pair_score(const struct interface *local, const struct interface *remote)
{
    int near = interface_score(local);
    int far = interface_score(remote);
    /* Every link has the link-local subnet, so sharing it says nothing. */
    bool neighbours = !ip_is_link_local(remote->ip) && interface_shares_subnet(local, remote->ip);
    return (near < far ? near : far) + (neighbours ? SAME_SUBNET : 0);
}

bool interface_shares_subnet(const struct interface *local, struct ip remote)
{
    return ip_is_v4(local->ip) == ip_is_v4(remote) && ip_in_block(remote, local->ip, local->prefix);
}

bool interfaces_are_valid(const struct interface *interfaces, size_t count)
{
    if (count > INTERFACES_MAX)
        return false;
    for (size_t i = 0; i < count; i++)
        if (interfaces[i].prefix > IP_BITS || interfaces[i].kind > INTERFACE_LOOPBACK)
            return false;
    return true;
}
