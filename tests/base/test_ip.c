#include "base/ip.h"
#include "capture.h"

static struct ip ip(const char *text)
{
    struct ip result;
    assert_true(ip_parse(text, &result));
    return result;
}

static void addresses_survive_text_and_sockets(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "0.0.0.0", "10.77.1.2", "::", "::1", "fd00:1::2", "fe80::1"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        union socket_address address;
        bool v4 = strchr(texts[i], '.') != NULL;
        assert_int_equal(ip_is_v4(ip(texts[i])), v4);
        assert_int_equal(ip_to_socket(ip(texts[i]), 4242, 0, &address),
                         v4 ? sizeof address.v4 : sizeof address.v6);
        assert_int_equal(ntohs(v4 ? address.v4.sin_port : address.v6.sin6_port), 4242);
        struct ip_text back = ip_format(ip_from_socket(&address.any));
        assert_string_equal(back.text, texts[i]);
    }
}

static void malformed_text_is_refused(void **state)
{
    (void)state;
    static const char *const texts[] = {"", "eth0", "10.1", "10.0.0.256", ":::", "10.0.0.1/8"};
    struct ip result;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_false(ip_parse(texts[i], &result));
}

static void special_addresses_are_recognised(void **state)
{
    (void)state;
    assert_true(ip_is_loopback(ip("127.9.8.7")) && ip_is_loopback(ip("::1")));
    assert_false(ip_is_loopback(ip("0.0.0.1")) || ip_is_loopback(ip("::127.0.0.1")));
    assert_true(ip_is_link_local(ip("fe80::1")) && ip_is_link_local(ip("febf::1")));
    assert_false(ip_is_link_local(ip("fec0::1")) || ip_is_link_local(ip("169.254.0.1")));

    union socket_address address;
    ip_to_socket(ip("fe80::1"), 1, 7, &address);
    assert_int_equal(address.v6.sin6_scope_id, 7);
}

static void a_block_ends_at_its_prefix(void **state)
{
    (void)state;
    struct ip block = ip("2001:db8::5555");
    for (unsigned bit = 0; bit < IP_BITS; bit++) {
        struct ip other = block;
        other.bytes[bit / 8] ^= 0x80 >> bit % 8;
        assert_true(ip_in_block(other, block, bit));
        assert_false(ip_in_block(other, block, bit + 1));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_survive_text_and_sockets),
        cmocka_unit_test(malformed_text_is_refused),
        cmocka_unit_test(special_addresses_are_recognised),
        cmocka_unit_test(a_block_ends_at_its_prefix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
