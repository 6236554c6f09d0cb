#include "proto/address.h"

#include <errno.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>

enum { V4_SIZE = 4, V6_SIZE = sizeof(struct ip) };

static size_t v4_count(const struct address *address)
{
    return address->ip_counts & 0xfU;
}

static size_t v6_count(const struct address *address)
{
    return address->ip_counts >> 4U;
}

static size_t ip_bytes_used(const struct address *address)
{
    return v4_count(address) * V4_SIZE + v6_count(address) * V6_SIZE;
}

int address_check(const struct address *address)
{
    if (address->version == 0)
        return -EINVAL;
    if (address->version != WIRE_VERSION)
        return -EPROTONOSUPPORT;
    return ip_bytes_used(address) <= ADDRESS_IP_BYTES ? 0 : -EINVAL;
}

int long_address_parse(const void *bytes, size_t size, struct long_address *address)
{
    memset(address, 0, offsetof(struct long_address, more));
    memcpy(address, bytes, min_u64(size, sizeof *address));
    int status = address_check(&address->address);
    if (status == 0 && (address->more_count > HOST_IPS_MAX || size < long_address_size(address)))
        return -EINVAL;
    return status;
}

bool address_add_ip(struct address *address, struct ip ip)
{
    size_t used = ip_bytes_used(address);
    if (used + (ip_is_v4(ip) ? V4_SIZE : V6_SIZE) > ADDRESS_IP_BYTES)
        return false;
    if (ip_is_v4(ip)) {
        memcpy(address->ips + used, ip.bytes + IP_V4_OFFSET, V4_SIZE);
        address->ip_counts += 0x01;
    } else {
        uint8_t *place = address->ips + v6_count(address) * V6_SIZE;
        memmove(place + V6_SIZE, place, v4_count(address) * V4_SIZE);
        memcpy(place, ip.bytes, V6_SIZE);
        address->ip_counts += 0x10;
    }
    return true;
}

size_t address_ips(const struct address *address, struct ip ips[ADDRESS_IPS_MAX])
{
    const uint8_t *next = address->ips;
    size_t count = 0;
    for (size_t i = 0; i < v6_count(address); i++, next += V6_SIZE)
        memcpy(&ips[count++], next, V6_SIZE);
    for (size_t i = 0; i < v4_count(address); i++, next += V4_SIZE)
        ips[count++] = ip_from_v4(next);
    return count;
}

bool address_has_ip(const struct address *address, struct ip ip)
{
    struct ip ips[ADDRESS_IPS_MAX];
    for (size_t i = address_ips(address, ips); i-- > 0;)
        if (ip_equal(ips[i], ip))
            return true;
    return false;
}

struct public_id address_id(const struct address *address)
{
    static const unsigned char purpose[] = "weft public id";
    struct public_id id;
    if (address_is_named(address))
        crypto_generichash((unsigned char *)&id, sizeof id, (const unsigned char *)address,
                           sizeof *address, NULL, 0);
    else
        crypto_generichash((unsigned char *)&id, sizeof id, purpose, sizeof purpose, address->token,
                           TOKEN_SIZE);
    return id;
}

uint64_t address_source(const struct address *address)
{
    return id_source(address_id(address), address->endpoint);
}

struct address_text address_format(const struct address *address)
{
    struct ip ips[ADDRESS_IPS_MAX];
    struct address_text out;
    int at = address_is_named(address)
                 ? snprintf(out.text, sizeof out.text, "weft://service")
                 : snprintf(out.text, sizeof out.text, "weft://%016" PRIx64 ".%" PRIx32,
                            address_id(address).words[0], address->endpoint);
    if (address_ips(address, ips) > 0)
        snprintf(out.text + at, sizeof out.text - (size_t)at,
                 ip_is_v4(ips[0]) ? "@%s:%u" : "@[%s]:%u", ip_format(ips[0]).text, address->port);
    return out;
}
