#include "proto/address.h"
#include "unit.h"

#include <errno.h>

static struct address sample(void)
{
    struct address address = {.version = WIRE_VERSION, .port = 4321, .endpoint = 5};
    memset(address.token, 0xab, TOKEN_SIZE);
    return address;
}

static struct ip parsed(const char *text)
{
    struct ip ip;
    assert_true(ip_parse(text, &ip));
    return ip;
}

static void eight_ipv4_addresses_fit(void **state)
{
    (void)state;
    struct address address = sample();
    struct ip ips[ADDRESS_IPS_MAX];
    for (uint8_t i = 0; i < 8; i++)
        assert_true(address_add_ip(&address, ip_from_v4((uint8_t[]){192, 0, 2, i})));
    assert_false(address_add_ip(&address, parsed("192.0.2.8")));
    assert_int_equal(address_check(&address), 0);
    assert_int_equal(address_ips(&address, ips), 8);
    for (uint8_t i = 0; i < 8; i++)
        assert_true(ip_equal(ips[i], ip_from_v4((uint8_t[]){192, 0, 2, i})));
}

static void families_mix_in_any_order(void **state)
{
    (void)state;
    static const char *const texts[] = {"192.0.2.1", "192.0.2.2", "2001:db8::1", "192.0.2.3"};
    struct address address = sample();
    struct ip ips[ADDRESS_IPS_MAX];
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_true(address_add_ip(&address, parsed(texts[i])));
    assert_false(address_add_ip(&address, parsed("2001:db8::2")));
    assert_int_equal(address_ips(&address, ips), COUNT_OF(texts));
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        int copies = 0;
        for (size_t j = 0; j < COUNT_OF(texts); j++)
            copies += ip_equal(ips[j], parsed(texts[i]));
        assert_int_equal(copies, 1);
    }
}

static void check_refuses_other_versions_and_overfull_lists(void **state)
{
    (void)state;
    struct address address = sample();
    for (unsigned counts = 1; counts <= UINT8_MAX; counts++) {
        address.ip_counts = (uint8_t)counts;
        bool fits = (counts >> 4) * 16 + (counts & 15) * 4 <= ADDRESS_IP_BYTES;
        assert_int_equal(address_check(&address), fits ? 0 : -EINVAL);
    }
    address = sample();
    address.version++;
    assert_int_equal(address_check(&address), -EPROTONOSUPPORT);
}

static void id_follows_the_token_and_source_the_endpoint(void **state)
{
    (void)state;
    struct address first = sample(), sibling = sample(), stranger = sample();
    sibling.endpoint++;
    stranger.token[TOKEN_SIZE - 1]++;
    struct public_id id = address_id(&first);
    assert_memory_not_equal(&id, first.token, TOKEN_SIZE);
    assert_true(id_equal(id, address_id(&sibling)));
    assert_false(id_equal(id, address_id(&stranger)));
    assert_int_equal(address_source(&first), id_source(id, first.endpoint));
    assert_int_not_equal(address_source(&first), address_source(&sibling));
    assert_int_not_equal(address_source(&first), address_source(&stranger));
}

static void text_leaves_the_token_out(void **state)
{
    (void)state;
    struct address address = sample();
    assert_true(address_add_ip(&address, parsed("192.0.2.1")));
    struct address_text text = address_format(&address);
    assert_non_null(strstr(text.text, "192.0.2.1"));
    assert_non_null(strstr(text.text, "4321"));
    assert_null(strcasestr(text.text, "ababab"));
}

static void long_address_is_checked_against_its_size(void **state)
{
    (void)state;
    struct long_address sent = {sample(), 2, {parsed("192.0.2.1"), parsed("2001:db8::1")}}, got;
    size_t size = long_address_size(&sent);
    for (size_t cut = 0; cut < size; cut++)
        assert_int_equal(long_address_parse(&sent, cut, &got), -EINVAL);
    assert_int_equal(long_address_parse(&sent, size, &got), 0);
    assert_memory_equal(&got, &sent, size);
    assert_int_equal(long_address_parse(&sent, sizeof sent, &got), 0);
    sent.more_count = HOST_IPS_MAX + 1;
    assert_int_equal(long_address_parse(&sent, sizeof sent, &got), -EINVAL);
    sent.address.version++;
    assert_int_equal(long_address_parse(&sent, size, &got), -EPROTONOSUPPORT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(eight_ipv4_addresses_fit),
        cmocka_unit_test(families_mix_in_any_order),
        cmocka_unit_test(check_refuses_other_versions_and_overfull_lists),
        cmocka_unit_test(id_follows_the_token_and_source_the_endpoint),
        cmocka_unit_test(long_address_is_checked_against_its_size),
        cmocka_unit_test(text_leaves_the_token_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
