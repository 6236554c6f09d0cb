#include "base/ip.h"

#include "base/fd.h"

#include <arpa/inet.h>
#include <limits.h>

enum { V4_BYTES = 4, V4_LOOPBACK_NETWORK = 127 };

static const struct ip v4_mapped = {{[10] = 0xff, [11] = 0xff}};

struct ip ip_from_v4(const void *four_bytes)
{
    struct ip ip = v4_mapped;
    memcpy(ip.bytes + IP_V4_OFFSET, four_bytes, V4_BYTES);
    return ip;
}

bool ip_is_v4(struct ip ip)
{
    return memcmp(ip.bytes, v4_mapped.bytes, IP_V4_OFFSET) == 0;
}

bool ip_is_loopback(struct ip ip)
{
    if (ip_is_v4(ip))
        return ip.bytes[IP_V4_OFFSET] == V4_LOOPBACK_NETWORK;
    return ip_equal(ip, (struct ip){{[15] = 1}});
}

bool ip_is_link_local(struct ip ip)
{
    return ip_in_block(ip, (struct ip){{0xfe, 0x80}}, 10);
}

bool ip_in_block(struct ip ip, struct ip block, unsigned prefix)
{
    unsigned whole = prefix / CHAR_BIT, rest = prefix % CHAR_BIT;
    if (memcmp(ip.bytes, block.bytes, whole) != 0)
        return false;
    return rest == 0 || (ip.bytes[whole] ^ block.bytes[whole]) >> (CHAR_BIT - rest) == 0;
}

bool ip_parse(const char *text, struct ip *ip)
{
    struct in_addr v4;
    if (inet_pton(AF_INET, text, &v4) != 1)
        return inet_pton(AF_INET6, text, ip->bytes) == 1;
    *ip = ip_from_v4(&v4);
    return true;
}

struct ip_text ip_format(struct ip ip)
{
    struct ip_text result;
    if (ip_is_v4(ip))
        inet_ntop(AF_INET, ip.bytes + IP_V4_OFFSET, result.text, sizeof result.text);
    else
        inet_ntop(AF_INET6, ip.bytes, result.text, sizeof result.text);
    return result;
}

struct ip ip_from_socket(const struct sockaddr *address)
{
    const char *bytes = (const char *)address;
    if (address->sa_family == AF_INET)
        return ip_from_v4(bytes + offsetof(struct sockaddr_in, sin_addr));
    struct ip ip;
    memcpy(ip.bytes, bytes + offsetof(struct sockaddr_in6, sin6_addr), sizeof ip.bytes);
    return ip;
}

socklen_t ip_to_socket(struct ip ip, uint16_t port, uint32_t scope, union socket_address *address)
{
    memset(address, 0, sizeof *address);
    if (ip_is_v4(ip)) {
        address->v4.sin_family = AF_INET;
        address->v4.sin_port = htons(port);
        memcpy(&address->v4.sin_addr, ip.bytes + IP_V4_OFFSET, V4_BYTES);
        return sizeof address->v4;
    }
    address->v6.sin6_family = AF_INET6;
    address->v6.sin6_port = htons(port);
    address->v6.sin6_scope_id = ip_is_link_local(ip) ? scope : 0;
    memcpy(&address->v6.sin6_addr, ip.bytes, sizeof ip.bytes);
    return sizeof address->v6;
}

/* Connecting a datagram socket sends nothing. */
int ip_routed_source(struct ip to, struct ip *source)
{
    enum { DISCARD_PORT = 9 };
    union socket_address address;
    socklen_t size = ip_to_socket(to, DISCARD_PORT, 0, &address);
    int fd = fd_socket(address.any.sa_family, SOCK_DGRAM);
    if (fd < 0)
        return fd;
    bool found = connect(fd, &address.any, size) == 0 && getsockname(fd, &address.any, &size) == 0;
    fd_close(fd);
    if (found)
        *source = ip_from_socket(&address.any);
    return found ? 0 : -ENETUNREACH;
}
