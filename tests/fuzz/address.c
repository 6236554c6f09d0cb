/* An address that passes its check can be printed, and rebuilt from its parts. */
#include "proto/address.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct long_address whole;
    if (long_address_parse(data, size, &whole) == 0)
        require(long_address_size(&whole) <= min_u64(size, sizeof whole));

    struct address address;
    take(&(struct input){data, size}, &address, sizeof address);
    if (address_check(&address) < 0)
        return 0;
    require(strncmp(address_format(&address).text, "weft://", strlen("weft://")) == 0);
    require(address_source(&address) != 0);

    struct ip ips[ADDRESS_IPS_MAX];
    struct address rebuilt = {.version = WIRE_VERSION};
    size_t count = address_ips(&address, ips);
    for (size_t i = 0; i < count; i++) {
        struct ip parsed;
        require(ip_parse(ip_format(ips[i]).text, &parsed) && ip_equal(parsed, ips[i]));
        require(address_add_ip(&rebuilt, ips[i]));
    }
    require(address_check(&rebuilt) == 0 && address_ips(&rebuilt, ips) == count);
    return 0;
}
