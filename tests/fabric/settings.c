/* Settings, as an application meets them at start-up. */
#include "harness/traffic.h"

#include <stdlib.h>

TEST(wrong_setting_fails_start_up_by_name, .ranks = 1, .on = ONCE, .may_log = true)
{
    static const char *const wrong[][2] = {
        {"FI_WEFT_IFACE", "10.0.0.0/99"},     {"FI_WEFT_PORTS", "9000-8000"},
        {"FI_WEFT_PORTS", "1-70000"},         {"FI_WEFT_PEER_TIMEOUT", "soon"},
        {"FI_WEFT_CMA", "perhaps"},           {"FI_WEFT_HELPER", "perhaps"},
        {"FI_WEFT_HELPER_INTERVAL", "-1ms"},  {"FI_WEFT_HELPER_CPUS", "first"},
        {"FI_WEFT_KEY_FILE", "/no/such/key"}, {"FI_WEFT_TRANSPORTS", "pigeon"},
    };
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        struct node node;
        step("%s=%s", wrong[i][0], wrong[i][1]);
        clear_log();
        check_ok(setenv(wrong[i][0], wrong[i][1], 1));
        check(node_try_open(&node, (struct options){0}) < 0);
        check(logged(wrong[i][0]));
        node_close(&node);
        check_ok(unsetenv(wrong[i][0]));
    }
    check(logged("shm") && logged("tcp")); /* what the last one accepts */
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
