/* IP addresses of both families in one form: IPv4 is held as IPv4-mapped IPv6. */
#pragma once

#include "base/compiler.h"

#include <netinet/in.h>
#include <string.h>

enum { IP_BITS = 128, IP_V4_OFFSET = 12, IP_TEXT_MAX = INET6_ADDRSTRLEN };

struct ip {
    uint8_t bytes[16];
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct ip_text {
    char text[IP_TEXT_MAX];
};

static inline bool ip_equal(struct ip a, struct ip b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

struct ip ip_from_v4(const void *four_bytes);
bool ip_is_v4(struct ip ip);
bool ip_is_loopback(struct ip ip);
bool ip_is_link_local(struct ip ip); /* IPv6 only: such an address needs a scope */
bool ip_in_block(struct ip ip, struct ip block, unsigned prefix);
bool ip_parse(const char *text, struct ip *ip);
struct ip_text ip_format(struct ip ip);

/* `address` must be AF_INET or AF_INET6. */
struct ip ip_from_socket(const struct sockaddr *address);
socklen_t ip_to_socket(struct ip ip, uint16_t port, uint32_t scope, union socket_address *address);

/* The address that the routing table would send from. Returns 0 or a negative errno. */
int ip_routed_source(struct ip to, struct ip *source);
