#include "base/settings.h"

#include "base/parse.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

static bool parse_each(struct span list, struct settings *settings,
                       bool (*parse_item)(struct span item, struct settings *settings))
{
    for (bool more = true; more;) {
        struct span item;
        more = span_split(&list, ',', &item);
        if (!parse_item(item, settings))
            return false;
    }
    return true;
}

static bool parse_transport(struct span item, struct settings *settings)
{
    bool shm = span_is(item, "shm"), tcp = span_is(item, "tcp");
    settings->shm |= shm;
    settings->tcp |= tcp;
    return shm || tcp;
}

static bool parse_transports(const char *text, struct settings *settings)
{
    return parse_each(span_of(text), settings, parse_transport);
}

static bool parse_block(struct span item, struct iface_rule *rule)
{
    struct span address;
    char text[IP_TEXT_MAX];
    bool has_length = span_split(&item, '/', &address);
    if (!span_copy(address, text, sizeof text) || !ip_parse(text, &rule->block))
        return false;
    uint64_t width = strchr(text, ':') ? IP_BITS : IP_BITS - IP_V4_OFFSET * CHAR_BIT;
    uint64_t length = width;
    if (has_length && !parse_number(item, width, &length))
        return false;
    rule->prefix = IP_BITS - width + length;
    return true;
}

/* Refuses what is rather a mistyped address, or a list that lacks its commas. */
static bool is_interface_pattern(const char *text)
{
    bool like_v4 = strchr(text, '.') && text[strspn(text, "0123456789.*")] == '\0';
    bool like_v6 = strchr(text, ':') != strrchr(text, ':');
    return text[0] != '\0' && text[0] != '^' && !strpbrk(text, "/; \t\n") && !like_v4 && !like_v6;
}

static bool parse_iface_rule(struct span item, struct settings *settings)
{
    if (settings->iface_rule_count == IFACE_RULES_MAX)
        return false;
    struct iface_rule *rule = &settings->iface_rules[settings->iface_rule_count++];
    rule->exclude = span_take(&item, '^') || settings->iface_rules[0].exclude;
    return parse_block(item, rule) || (span_copy(item, rule->pattern, sizeof rule->pattern) &&
                                       is_interface_pattern(rule->pattern));
}

static bool parse_iface(const char *text, struct settings *settings)
{
    return parse_each(span_of(text), settings, parse_iface_rule);
}

static bool parse_ports(const char *text, struct settings *settings)
{
    uint64_t low, high;
    if (!parse_range(span_of(text), UINT16_MAX, &low, &high) || low == 0)
        return false;
    settings->port_low = low;
    settings->port_high = high;
    return true;
}

static bool parse_peer_timeout(const char *text, struct settings *settings)
{
    return parse_duration(span_of(text), &settings->peer_timeout_ns);
}

static bool parse_congestion(const char *text, struct settings *settings)
{
    if (!span_copy(span_of(text), settings->congestion, sizeof settings->congestion))
        return false;
    for (char *letter = settings->congestion; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return true;
}

static bool parse_cma(const char *text, struct settings *settings)
{
    return parse_switch(span_of(text), &settings->cma);
}

static bool parse_key_file(const char *text, struct settings *settings)
{
    return span_copy(span_of(text), settings->key_file, sizeof settings->key_file);
}

static bool parse_helper(const char *text, struct settings *settings)
{
    return parse_switch(span_of(text), &settings->helper);
}

static bool parse_helper_interval(const char *text, struct settings *settings)
{
    return parse_duration(span_of(text), &settings->helper_interval_ns);
}

static bool parse_cpu_range(struct span item, struct settings *settings)
{
    uint64_t low, high;
    if (!parse_range(item, CPU_SETSIZE - 1, &low, &high))
        return false;
    for (uint64_t cpu = low; cpu <= high; cpu++)
        CPU_SET(cpu, &settings->helper_cpus);
    return true;
}

static bool parse_helper_cpus(const char *text, struct settings *settings)
{
    return parse_each(span_of(text), settings, parse_cpu_range);
}

static bool parse_stats(const char *text, struct settings *settings)
{
    return span_copy(span_of(text), settings->stats_directory, sizeof settings->stats_directory);
}

static bool parse_log(const char *text, struct settings *settings)
{
    static const char *const names[] = {[LEVEL_ERROR] = "error",
                                        [LEVEL_WARN] = "warn",
                                        [LEVEL_INFO] = "info",
                                        [LEVEL_DEBUG] = "debug"};
    for (size_t level = 0; level < COUNT_OF(names); level++) {
        if (span_is(span_of(text), names[level])) {
            settings->log_level = level;
            return true;
        }
    }
    return false;
}

#define A_SWITCH "on or off"
#define A_TIME "a time above zero, such as 500ms, 2s or 5min"

const struct setting settings_table[] = {
    {"FI_WEFT_TRANSPORTS", "shm,tcp", "shm, tcp or shm,tcp", "The transports to use",
     parse_transports},
    {"FI_WEFT_IFACE", "",
     "up to 32 names, globs or CIDR blocks, such as eth0,ib*,10.1.0.0/16; a leading ^ excludes",
     "The network interfaces to use", parse_iface},
    {"FI_WEFT_PORTS", "", "LOW-HIGH or one port, from 1 to 65535", "The TCP ports to listen on",
     parse_ports},
    {"FI_WEFT_PEER_TIMEOUT", "60s", A_TIME,
     "How long a peer may have no working path before it is lost", parse_peer_timeout},
    {"FI_WEFT_CONGESTION", "", "a name from net.ipv4.tcp_allowed_congestion_control",
     "TCP's congestion control, in place of the system's; unset, only BBR is replaced",
     parse_congestion},
    {"FI_WEFT_CMA", "on", A_SWITCH, "Whether large messages may use cross-memory attach",
     parse_cma},
    {"FI_WEFT_KEY_FILE", "", "the path of a file", "A file with a secret that peers must also hold",
     parse_key_file},
    {"FI_WEFT_HELPER", "on", A_SWITCH,
     "Whether a helper thread makes progress while the application is away", parse_helper},
    {"FI_WEFT_HELPER_INTERVAL", "1ms", A_TIME,
     "How soon the helper thread takes over; up to 15 ms later if it has long had no work or the "
     "host is crowded",
     parse_helper_interval},
    {"FI_WEFT_HELPER_CPUS", "", "CPU numbers and ranges, such as 0,4-7",
     "Where the helper thread runs", parse_helper_cpus},
    {"FI_WEFT_STATS", "", "the path of a directory",
     "A directory that gets a file of counters from each worker, for weft report", parse_stats},
    {"FI_WEFT_LOG", "warn", "error, warn, info or debug", "How much is written to standard error",
     parse_log},
};

const size_t settings_count = COUNT_OF(settings_table);

static void warn_if_unknown(struct span name)
{
    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < settings_count; i++) {
        size_t distance = edit_distance(name, settings_table[i].name);
        if (distance < least) {
            least = distance;
            nearest = settings_table[i].name;
        }
    }
    if (least > 0 || memcmp(name.start, nearest, name.length) != 0)
        log_warn("%.*s is not a setting and is ignored; did you mean %s?", (int)name.length,
                 name.start, nearest);
}

static void warn_of_unknown_names(void)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&warned))
        return;
    for (char **entry = environ; entry && *entry; entry++) {
        struct span value = span_of(*entry), name;
        span_split(&value, '=', &name);
        if (value.length > 0 && strncmp(*entry, SETTINGS_PREFIX, strlen(SETTINGS_PREFIX)) == 0)
            warn_if_unknown(name);
    }
}

int settings_load(struct settings *settings)
{
    int result = 0;
    *settings = (struct settings){.log_level = LEVEL_WARN};
    for (size_t i = 0; i < settings_count; i++) {
        const struct setting *setting = &settings_table[i];
        const char *text = getenv(setting->name);
        if (!text || span_of(text).length == 0)
            text = setting->default_value;
        if (text[0] != '\0' && !setting->parse(text, settings)) {
            log_error("%s=\"%.200s\" is not valid; it accepts %s", setting->name, text,
                      setting->accepts);
            result = -EINVAL;
        }
    }
    log_set_level(settings->log_level);
    warn_of_unknown_names();
    return result;
}

static bool rule_matches(const struct iface_rule *rule, const char *name, struct ip ip)
{
    if (rule->pattern[0] != '\0')
        return fnmatch(rule->pattern, name, 0) == 0;
    /* ::/0 contains the mapped form of every IPv4 address, which nobody means by it. */
    return ip_is_v4(ip) == ip_is_v4(rule->block) && ip_in_block(ip, rule->block, rule->prefix);
}

bool settings_allow_interface(const struct settings *settings, const char *name, struct ip ip)
{
    bool restricted = false, included = false;
    for (unsigned i = 0; i < settings->iface_rule_count; i++) {
        const struct iface_rule *rule = &settings->iface_rules[i];
        bool matches = rule_matches(rule, name, ip);
        if (matches && rule->exclude)
            return false;
        restricted |= !rule->exclude;
        included |= matches;
    }
    return included || !restricted;
}
