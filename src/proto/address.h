/* The name of an endpoint, as launchers pass it between ranks. */
#pragma once

#include "base/ip.h"

enum {
    WIRE_VERSION = 3,
    TOKEN_SIZE = 16,
    ADDRESS_IP_BYTES = 32,
    ADDRESS_IPS_MAX = ADDRESS_IP_BYTES / 4,
    HOST_IPS_MAX = 256, /* that a worker uses */
};

struct PACKED address {
    uint8_t version;
    uint8_t ip_counts; /* IPv6 addresses in the high four bits, IPv4 in the low four */
    uint16_t port;     /* 0 where TCP is off */
    uint32_t endpoint; /* index in the low half, generation in the high half */
    uint8_t token[TOKEN_SIZE];
    uint8_t ips[ADDRESS_IP_BYTES]; /* IPv6 first */
};
_Static_assert(sizeof(struct address) == 56, "clients allow an address 56 bytes");

/* For launchers that carry any number of bytes. Only the first long_address_size() count. */
struct PACKED long_address {
    struct address address;
    uint16_t more_count;
    struct ip more[HOST_IPS_MAX]; /* those that the address has no room for, best first */
};

struct ip_list {
    size_t count;
    struct ip ips[];
};

/* A hash of the token. It names a worker in public and admits nobody. */
struct PACKED public_id {
    uint64_t words[2];
};

struct address_text {
    char text[128];
};

/* Returns 0, -EPROTONOSUPPORT for another wire version, or -EINVAL. */
int address_check(const struct address *address);

/* The same for `size` bytes from a launcher, which may have padded them. */
int long_address_parse(const void *bytes, size_t size, struct long_address *address);

static inline size_t long_address_size(const struct long_address *address)
{
    return offsetof(struct long_address, more) + address->more_count * sizeof(struct ip);
}

/* A named address has a host's IP addresses and a port, and no token until it is looked up. */
static inline bool address_is_named(const struct address *address)
{
    static const uint8_t no_token[TOKEN_SIZE];
    return memcmp(address->token, no_token, TOKEN_SIZE) == 0;
}

/* False if there is no room left for one of that family. */
bool address_add_ip(struct address *address, struct ip ip);

size_t address_ips(const struct address *address, struct ip ips[ADDRESS_IPS_MAX]);
bool address_has_ip(const struct address *address, struct ip ip);
struct public_id address_id(const struct address *address);

/* The number by which matching knows this endpoint as a sender. */
uint64_t address_source(const struct address *address);

/* For people: it leaves the token out. */
struct address_text address_format(const struct address *address);

static inline bool id_equal(struct public_id a, struct public_id b)
{
    return a.words[0] == b.words[0] && a.words[1] == b.words[1];
}

/* Never 0, which stands for any source. */
static inline uint64_t id_source(struct public_id id, uint32_t endpoint)
{
    return (id.words[0] ^ endpoint) | (uint64_t)1 << 63;
}
