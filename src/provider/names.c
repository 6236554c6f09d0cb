#include "provider/names.h"

#include "base/log.h"

#include <ctype.h>
#include <limits.h>
#include <netdb.h>
#include <rdma/fabric.h>
#include <stdio.h>
#include <stdlib.h>

static bool is_wildcard(struct ip ip)
{
    static const struct ip zeros;
    return ip_equal(ip, zeros) || ip_equal(ip, ip_from_v4(zeros.bytes));
}

/* getaddrinfo() would take such a number modulo 65536. */
static bool is_beyond_ports(const char *service)
{
    char *end;
    unsigned long long number = strtoull(service, &end, 10);
    return *end == '\0' && number > UINT16_MAX;
}

static void add_result(struct address *address, const struct addrinfo *result)
{
    const union socket_address *socket = (const void *)result->ai_addr;
    if (result->ai_family != AF_INET && result->ai_family != AF_INET6)
        return;
    address->port =
        ntohs(result->ai_family == AF_INET ? socket->v4.sin_port : socket->v6.sin6_port);
    struct ip ip = ip_from_socket(result->ai_addr);
    struct ip known[ADDRESS_IPS_MAX];
    for (size_t i = address_ips(address, known); i-- > 0;)
        if (ip_equal(known[i], ip))
            return;
    if (!is_wildcard(ip))
        (void)address_add_ip(address, ip); /* the resolver puts the best first */
}

static int refuse_name(const char *node, const char *service, const char *reason)
{
    log_error("cannot resolve node \"%s\", service \"%s\": %s", node ? node : "",
              service ? service : "", reason);
    return -FI_ENODATA;
}

int name_resolve(const char *node, const char *service, uint64_t flags, struct address *address)
{
    *address = ANY_ADDRESS;
    if (!node && !service)
        return 0;
    if (service && is_beyond_ports(service))
        return refuse_name(node, service, "a port is at most 65535");
    struct addrinfo wanted = {
        .ai_socktype = SOCK_STREAM,
        .ai_flags =
            (flags & FI_SOURCE ? AI_PASSIVE : 0) | (flags & FI_NUMERICHOST ? AI_NUMERICHOST : 0),
    };
    struct addrinfo *results;
    int error = getaddrinfo(node, service, &wanted, &results);
    if (error)
        return refuse_name(node, service, gai_strerror(error));
    for (const struct addrinfo *result = results; result; result = result->ai_next)
        add_result(address, result);
    freeaddrinfo(results);
    return 0;
}

struct address name_as_target(const struct address *address)
{
    struct address target = *address;
    if (address_is_named(address) && address->ip_counts == 0)
        (void)address_add_ip(&target, ip_from_v4(&(uint32_t){htonl(INADDR_LOOPBACK)}));
    return target;
}

static bool step_ip(struct ip *ip, size_t step)
{
    size_t first = ip_is_v4(*ip) ? IP_V4_OFFSET : 0;
    for (size_t i = sizeof ip->bytes; i-- > first; step >>= CHAR_BIT) {
        step += ip->bytes[i];
        ip->bytes[i] = (uint8_t)step;
    }
    return step == 0;
}

int name_step_node(const char *node, size_t step, char *stepped, size_t size)
{
    const char *end = node + strlen(node);
    const char *digits = end;
    while (digits > node && isdigit((unsigned char)digits[-1]))
        digits--;
    struct ip ip;
    int length = -1;
    if (step == 0)
        length = snprintf(stepped, size, "%s", node);
    else if (ip_parse(node, &ip))
        length = step_ip(&ip, step) ? snprintf(stepped, size, "%s", ip_format(ip).text) : -1;
    else if (digits < end)
        length = snprintf(stepped, size, "%.*s%0*llu", (int)(digits - node), node,
                          (int)(end - digits), strtoull(digits, NULL, 10) + step);
    return length >= 0 && (size_t)length < size ? 0 : -FI_EINVAL;
}
