/* A host's addresses, and which pairs of them are worth dialling first. */
#pragma once

#include "base/ip.h"

enum {
    INTERFACES_MAX = 32, /* that a handshake carries */
    INTERFACE_NAME_SIZE = 16,
};

enum interface_kind {
    INTERFACE_PLAIN,
    INTERFACE_VIRTUAL, /* a bridge or tunnel: often private to its host */
    INTERFACE_NO_CARRIER,
    INTERFACE_LOOPBACK,
};

/* One address, as the handshake carries it. */
struct PACKED interface {
    struct ip ip;
    uint32_t link;  /* the interface's index: aliases share it, and make one rail */
    uint32_t speed; /* Mbit/s, or 0 if unknown */
    uint8_t prefix; /* in bits of the 128-bit form */
    uint8_t kind;
};

/* Higher is better. Scores only order the attempts: the handshake decides. */
int interface_score(const struct interface *interface);
int interface_pair_score(const struct interface *local, const struct interface *remote);

bool interface_shares_subnet(const struct interface *local, struct ip remote);

/* Of a list from a peer. */
bool interfaces_are_valid(const struct interface *interfaces, size_t count);
