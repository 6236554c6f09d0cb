#include "base/settings.h"
#include "capture.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static struct settings settings;
static const char *output;

static int load(const char *name, const char *value)
{
    clearenv();
    setenv(name, value, 1);
    capture_start();
    int result = settings_load(&settings);
    output = capture_end();
    return result;
}

static const struct settings *with(const char *name, const char *value)
{
    if (load(name, value) != 0 || output[0] != '\0')
        fail_msg("%s=%s: %s", name, value, output);
    return &settings;
}

/* Must come first, since the warning is given once. */
static void an_unknown_name_gets_one_warning_with_the_nearest(void **state)
{
    (void)state;
    assert_int_equal(load("FI_WEFT_TIMEOUT", "5"), 0);
    assert_non_null(strstr(output, "FI_WEFT_TIMEOUT is not a setting"));
    assert_non_null(strstr(output, "FI_WEFT_PEER_TIMEOUT?"));
    with("FI_WEFT_TIMEOUT", "5");
}

static void an_empty_value_means_the_default(void **state)
{
    (void)state;
    for (size_t i = 0; i < settings_count; i++) {
        with(settings_table[i].name, i % 2 ? "" : " ");
        assert_true(settings.shm && settings.tcp && settings.cma && settings.helper);
        assert_int_equal(settings.peer_timeout_ns, 60000000000);
        assert_int_equal(settings.helper_interval_ns, 1000000);
        assert_int_equal(settings.log_level, LEVEL_WARN);
        assert_false(settings.port_low || settings.port_high || settings.iface_rule_count ||
                     settings.key_file[0] || CPU_COUNT(&settings.helper_cpus));
    }
}

static void values_are_read_as_people_type_them(void **state)
{
    (void)state;
    assert_true(with("FI_WEFT_TRANSPORTS", " TCP , Shm ")->shm && settings.tcp);
    assert_true(with("FI_WEFT_TRANSPORTS", "shm")->shm && !settings.tcp);
    assert_true(with("FI_WEFT_TRANSPORTS", "tcp")->tcp && !settings.shm);
    assert_true(with("FI_WEFT_PORTS", "1 - 65535")->port_low == 1 && settings.port_high == 65535);
    assert_true(with("FI_WEFT_PORTS", "80")->port_low == 80 && settings.port_high == 80);
    assert_false(with("FI_WEFT_CMA", "OFF")->cma || with("FI_WEFT_CMA", "0")->cma);
    assert_false(with("FI_WEFT_HELPER", "No")->helper || with("FI_WEFT_HELPER", "false")->helper);
    assert_true(with("FI_WEFT_CMA", "Yes")->cma && with("FI_WEFT_CMA", "TRUE")->cma);
    assert_string_equal(with("FI_WEFT_KEY_FILE", "/My Key,1")->key_file, "/My Key,1");
    assert_int_equal(CPU_COUNT(&with("FI_WEFT_HELPER_CPUS", "0, 4-7")->helper_cpus), 5);
    assert_true(CPU_ISSET(7, &settings.helper_cpus));
    assert_int_equal(with("FI_WEFT_LOG", "Debug")->log_level, LEVEL_DEBUG);
}

static void times_have_units_and_fractions(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        uint64_t ns;
    } cases[] = {{"2", 2000000000},       {"2S", 2000000000},    {"500 ms", 500000000},
                 {"1.25s", 1250000000},   {".5", 500000000},     {"50us", 50000},
                 {"1.5min", 90000000000}, {"1h", 3600000000000}, {"7ns", 7}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(with("FI_WEFT_PEER_TIMEOUT", cases[i].text)->peer_timeout_ns, cases[i].ns);
}

static void expect_refusal(const char *name, const char *value)
{
    if (load(name, value) != -EINVAL || !strstr(output, name) || !strstr(output, "it accepts"))
        fail_msg("%s=%s was not refused: %s", name, value, output);
}

static void a_wrong_value_is_refused_by_name(void **state)
{
    (void)state;
    static const char *const cases[][16] = {
        {"FI_WEFT_TRANSPORTS", "udp", "shm,,", ",", "shm tcp", "shmem"},
        {"FI_WEFT_IFACE", "^", "^^a", "a,,b", "10.0.0.0/33", "::/129", "10.0.0.0/", "eth0/8",
         "10.0.0.256", "10.1.*", "fd00:::1", "eth0 eth1", "an-interface-name-of-32-letters-"},
        {"FI_WEFT_PORTS", "0", "9-8", "1-65536", "-1", "1-", "1-2-3", "18446744073709551617"},
        {"FI_WEFT_PEER_TIMEOUT", "0", "-1", "s", ".", "1.2.3", "1,5", "1e3", "inf", "5 weeks",
         "18446744074s", "99999999999999999999ns"},
        {"FI_WEFT_CMA", "2", "o", "offf", "on,yes"},
        {"FI_WEFT_HELPER_CPUS", "1024", "3-1", "a", ",1"},
        {"FI_WEFT_LOG", "loud"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (size_t j = 1; cases[i][j]; j++)
            expect_refusal(cases[i][0], cases[i][j]);
    }
}

static void an_oversized_value_is_refused(void **state)
{
    (void)state;
    char text[PATH_MAX + 2] = "";
    for (size_t i = 0; i <= PATH_MAX; i++)
        text[i] = i % 2 ? ',' : 'a';
    expect_refusal("FI_WEFT_KEY_FILE", text);
    expect_refusal("FI_WEFT_IFACE", text);
}

static void interfaces_are_chosen_by_name_glob_and_block(void **state)
{
    (void)state;
    static const struct {
        const char *rules, *name, *ip;
        bool allowed;
    } cases[] = {
        {"", "eth0", "10.0.0.1", true},
        {"eth0 , ib*", "ib1", "10.0.0.1", true},
        {"eth0", "eth01", "10.0.0.1", false},
        {"eth0.100,eth0:1", "eth0:1", "10.0.0.1", true},
        {"^docker*,virbr0", "virbr0", "10.0.0.1", false},
        {"^docker*,^virbr0", "eth0", "10.0.0.1", true},
        {"eth*,^eth1", "eth1", "10.0.0.1", false},
        {"eth*,^eth1,ib0", "ib0", "10.0.0.1", true},
        {"eth*,^eth1", "ib0", "10.0.0.1", false},
        {"10.0.0.0/23", "eth0", "10.0.1.9", true},
        {"10.0.0.0/23", "eth0", "10.0.2.9", false},
        {"10.0.0.1", "eth0", "10.0.0.1", true},
        {"10.0.0.1", "eth0", "10.0.0.0", false},
        {"FD00::/8", "eth0", "fd12::1", true},
        {"fd00::1", "eth0", "fd00::", false},
        {"0.0.0.0/0", "eth0", "fd00::1", false},
        {"^::/0", "eth0", "10.0.0.1", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct ip ip;
        assert_true(ip_parse(cases[i].ip, &ip));
        with("FI_WEFT_IFACE", cases[i].rules);
        if (settings_allow_interface(&settings, cases[i].name, ip) != cases[i].allowed)
            fail_msg("%s is wrong for %s at %s", cases[i].rules, cases[i].name, cases[i].ip);
    }
}

static void a_list_may_end_with_a_comma(void **state)
{
    (void)state;
    assert_true(with("FI_WEFT_TRANSPORTS", "shm,")->shm && !settings.tcp);
    assert_int_equal(with("FI_WEFT_IFACE", "^eth0, ib*, ")->iface_rule_count, 2);
    assert_int_equal(CPU_COUNT(&with("FI_WEFT_HELPER_CPUS", "1,3,")->helper_cpus), 2);
}

static int load_file(const char *text)
{
    char path[64];
    int fd = memfd_create("settings", 0);
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    int result = load("FI_WEFT_CONFIG", path);
    close(fd);
    return result;
}

static void a_file_is_read_as_people_write_it(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"FI_WEFT_STATS=/a", "/a"},
        {"\xef\xbb\xbf# ours\r\n\r\nFI_WEFT_STATS=/a\r\n", "/a"},
        {"; ours\r\texport  fi_weft_stats\t= /a b  # why\r", "/a b"},
        {"FI_WEFT_STATS=/a#b=c", "/a#b=c"},
        {"FI_WEFT_STATS = \"/it's # here\" # why", "/it's # here"},
        {"FI_WEFT_STATS='/$a'", "/$a"},
        {"FI_WEFT_STATS=/a\nFI_WEFT_STATS=/b\n#FI_WEFT_STATS=/c", "/b"},
        {"FI_WEFT_STATS=/a\nFI_WEFT_STATS= # none", ""},
        {"", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (load_file(cases[i][0]) != 0)
            fail_msg("%s: %s", cases[i][0], output);
        assert_string_equal(settings.stats_directory, cases[i][1]);
    }
}

static void a_wrong_line_is_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"FI_WEFT_CMA off", "NAME=value"},
        {"=off", "NAME=value"},
        {"FI_WEFT_CMA=maybe", "accepts on or off"},
        {"FI_WEFT_STATS=\"/a", "is missing"},
        {"FI_WEFT_STATS='/a'b", "only a comment"},
        {"FI_WEFT_STATS=“/a”", "straight"},
        {"FI_WEFT_STATS=$HOME/a", "not expanded"},
        {"FI_WEFT_STATS=~/a", "not expanded"},
        {"FI_WEFT_CONFIG=/a", "only the environment"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[128];
        snprintf(text, sizeof text, "# ours\r\n\r\n%s\r\nFI_WEFT_CMA=on\r\n", cases[i][0]);
        if (load_file(text) != -EINVAL || !strstr(output, ":3: ") || !strstr(output, cases[i][1]))
            fail_msg("%s: %s", cases[i][0], output);
    }
}

static void a_named_file_must_be_there(void **state)
{
    (void)state;
    assert_int_equal(load("FI_WEFT_CONFIG", "/absent"), -EINVAL);
    assert_non_null(strstr(output, "/absent (FI_WEFT_CONFIG): No such file"));
    assert_int_equal(load("FI_WEFT_CONFIG", "/"), -EINVAL);
    with("FI_WEFT_CONFIG", "/dev/null");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unknown_name_gets_one_warning_with_the_nearest),
        cmocka_unit_test(an_empty_value_means_the_default),
        cmocka_unit_test(values_are_read_as_people_type_them),
        cmocka_unit_test(times_have_units_and_fractions),
        cmocka_unit_test(a_wrong_value_is_refused_by_name),
        cmocka_unit_test(an_oversized_value_is_refused),
        cmocka_unit_test(interfaces_are_chosen_by_name_glob_and_block),
        cmocka_unit_test(a_list_may_end_with_a_comma),
        cmocka_unit_test(a_file_is_read_as_people_write_it),
        cmocka_unit_test(a_wrong_line_is_named),
        cmocka_unit_test(a_named_file_must_be_there),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
