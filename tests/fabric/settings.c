/* Settings, as an application meets them at start-up. */
#include "harness/network.h"

#include <stdlib.h>

static void check_start_up_fails(const char *name, const char *value, const char *advice)
{
    struct node node;
    check_ok(setenv(name, value, 1));
    check(node_try_open(&node, (struct options){0}) < 0);
    check(logged(name));
    check(logged(advice));
    node_close(&node);
}

/* Each needs a process of its own, since weft remembers a failure to start. */
#define WRONG(test, name, value, advice)                \
    TEST(test, .ranks = 1, .on = ONCE, .may_log = true) \
    {                                                   \
        check_start_up_fails(name, value, advice);      \
    }

WRONG(wrong_transport_is_named, "FI_WEFT_TRANSPORTS", "pigeon", "tcp")
WRONG(wrong_interface_is_named, "FI_WEFT_IFACE", "10.0.0.0/99", "CIDR")
WRONG(wrong_port_order_is_named, "FI_WEFT_PORTS", "9000-8000", "LOW-HIGH")
WRONG(wrong_port_number_is_named, "FI_WEFT_PORTS", "1-70000", "LOW-HIGH")
WRONG(wrong_timeout_is_named, "FI_WEFT_PEER_TIMEOUT", "soon", "ms")
WRONG(wrong_switch_is_named, "FI_WEFT_CMA", "perhaps", "off")
WRONG(wrong_cpus_are_named, "FI_WEFT_HELPER_CPUS", "first", "ranges")
WRONG(wrong_congestion_name_is_named, "FI_WEFT_CONGESTION", "a-name-beyond-the-limit", "allowed")
WRONG(wrong_key_file_is_named, "FI_WEFT_KEY_FILE", "/no/such/key", "/no/such/key")

TEST(unknown_congestion_control_is_named, .ranks = 1, .on = TCP_LOCAL, .may_log = true)
{
    check_start_up_fails("FI_WEFT_CONGESTION", "vegetable", "tcp_allowed_congestion_control");
}

TEST(sockets_take_the_chosen_congestion_control, .on = TCP_LOCAL,
     .settings = {"FI_WEFT_CONGESTION= Reno"})
{
    struct node node = join(0);
    swap_patterns(&node, TINY);
    check_at_least(connections_using("reno"), 1);
    check_equal(connections_using("cubic") + connections_using("bbr"), 0);
    leave(&node);
}

TEST(sockets_are_not_left_to_bbr, .on = TCP_LOCAL)
{
    struct node node = join(0);
    swap_patterns(&node, TINY);
    check_equal(connections_using("bbr"), 0);
    leave(&node);
}

TEST(misspelt_setting_gets_the_nearest_name, .ranks = 1, .on = ONCE, .may_log = true,
     .settings = {"FI_WEFT_TRANSPROTS=shm"})
{
    struct node node = join(0);
    check(logged("FI_WEFT_TRANSPROTS") && logged("FI_WEFT_TRANSPORTS"));
    node_close(&node);
}

TEST(settings_are_read_as_people_type_them, .on = TCP_LOCAL,
     .settings = {"FI_WEFT_TRANSPORTS=TCP , Shm", "FI_WEFT_CMA=No", "FI_WEFT_PEER_TIMEOUT=9000MS",
                  "FI_WEFT_PORTS="})
{
    struct node node = join(0);
    swap_every_size_class(&node);
    leave(&node);
}
