#include "base/settings.h"

#include "base/clock.h"
#include "base/parse.h"
#include "base/tuning.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static bool parse_each(struct span list, struct settings *settings,
                       bool (*parse_item)(struct span item, struct settings *settings))
{
    do {
        struct span item;
        span_split(&list, ',', &item);
        if (!parse_item(item, settings))
            return false;
    } while (list.length > 0);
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

static bool parse_encrypt(const char *text, struct settings *settings)
{
    return parse_switch(span_of(text), &settings->encrypt);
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

static bool parse_stall_timeout(const char *text, struct settings *settings)
{
    settings->stall_timeout_ns = NEVER;
    return span_is(span_of(text), "off") ||
           parse_duration(span_of(text), &settings->stall_timeout_ns);
}

static bool parse_abort_on_deadlock(const char *text, struct settings *settings)
{
    return parse_switch(span_of(text), &settings->aborts_on_deadlock);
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

/* The table belongs to the process, so settings_load() changes it only once all else is valid. */
static bool parse_tune(const char *text, struct settings *settings)
{
    struct tuning_text why;
    (void)settings;
    return tuning_check(text, &why);
}

/* The file has been read by the time that anything is parsed. */
static bool parse_config(const char *text, struct settings *settings)
{
    (void)text;
    (void)settings;
    return true;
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
    {"FI_WEFT_ENCRYPT", "off", A_SWITCH,
     "Whether all traffic over TCP is encrypted and authenticated", parse_encrypt},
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
    {"FI_WEFT_STALL_TIMEOUT", "60s", "off, or " A_TIME,
     "How long a whole job may stand still before one rank prints why", parse_stall_timeout},
    {"FI_WEFT_ABORT_ON_DEADLOCK", "off", A_SWITCH,
     "Whether a proven deadlock ends the job, with status 70", parse_abort_on_deadlock},
    {"FI_WEFT_LOG", "warn", "error, warn, info or debug", "How much is written to standard error",
     parse_log},
    {"FI_WEFT_TUNE", "", "NAME=VALUE pairs, such as spin_time=200us,helper_linger=1ms",
     "For experts: overrides the thresholds and durations that weft info --tuning lists",
     parse_tune},
    {SETTINGS_FILE_VARIABLE, "", "the path of a file, or /dev/null for none",
     "A file of settings, in place of the install's etc/weft.conf", parse_config},
};

const size_t settings_count = COUNT_OF(settings_table);

static const struct setting *nearest_setting(struct span name)
{
    const struct setting *nearest = settings_table;
    for (size_t i = 1; i < settings_count; i++)
        if (edit_distance(name, settings_table[i].name) < edit_distance(name, nearest->name))
            nearest = &settings_table[i];
    return nearest;
}

static void warn_of_unknown_names(const struct settings_file *file)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&warned))
        return;
    for (char **entry = environ; entry && *entry; entry++) {
        struct span value = span_of(*entry), name;
        span_split(&value, '=', &name);
        if (value.length == 0 || !starts_with(*entry, SETTINGS_PREFIX))
            continue;
        const char *nearest = nearest_setting(name)->name;
        if (name.length != strlen(nearest) || memcmp(name.start, nearest, name.length) != 0)
            log_warn("%.*s is not a setting and is ignored; did you mean %s?", (int)name.length,
                     name.start, nearest);
    }
    for (size_t i = 0; i < file->count; i++) {
        const struct assignment *assignment = &file->assignments[i];
        const char *nearest = nearest_setting(span_of(assignment->name))->name;
        if (!span_is(span_of(assignment->name), nearest))
            log_warn("%s:%u: %.200s is not a setting and is ignored; did you mean %s?", file->path,
                     assignment->line, assignment->name, nearest);
    }
}

static bool is_given(const char *text)
{
    return text && span_of(text).length > 0;
}

struct setting_value setting_value(const struct setting *setting, const struct settings_file *file)
{
    const char *text = getenv(setting->name);
    if (is_given(text))
        return (struct setting_value){text, FROM_ENVIRONMENT, 0};
    for (size_t i = file->count; i-- > 0;) {
        const struct assignment *last = &file->assignments[i];
        if (!span_is(span_of(last->name), setting->name))
            continue;
        if (is_given(last->value))
            return (struct setting_value){last->value, FROM_FILE, last->line};
        break;
    }
    return (struct setting_value){setting->default_value, FROM_DEFAULT, 0};
}

#define NOT_VALID "%s=\"%.200s\" is not valid; %s"

static struct tuning_text complaint(const struct setting *setting, const char *text)
{
    struct tuning_text why;
    if (setting->parse != parse_tune || tuning_check(text, &why))
        snprintf(why.text, sizeof why.text, "it accepts %s", setting->accepts);
    return why;
}

/* Also a line that something overrides: it would fail the next job that does not. */
static bool check_line(const char *path, const struct assignment *assignment)
{
    const struct setting *setting = nearest_setting(span_of(assignment->name));
    struct settings scratch = {0};
    if (!span_is(span_of(assignment->name), setting->name) || !is_given(assignment->value))
        return true;
    if (setting->parse == parse_config)
        log_error("%s:%u: only the environment can set %s", path, assignment->line, setting->name);
    else if (!setting->parse(assignment->value, &scratch))
        log_error("%s:%u: " NOT_VALID, path, assignment->line, setting->name, assignment->value,
                  complaint(setting, assignment->value).text);
    else
        return true;
    return false;
}

int settings_load(struct settings *settings)
{
    struct settings_file file;
    int result = settings_file_read(&file);
    for (size_t i = 0; i < file.count; i++)
        if (!check_line(file.path, &file.assignments[i]))
            result = -EINVAL;

    const char *overrides = "";
    *settings = (struct settings){.log_level = LEVEL_WARN};
    for (size_t i = 0; i < settings_count; i++) {
        const struct setting *setting = &settings_table[i];
        struct setting_value value = setting_value(setting, &file);
        if (setting->parse == parse_tune)
            overrides = value.text;
        if (value.text[0] == '\0' || setting->parse(value.text, settings))
            continue;
        if (value.origin != FROM_FILE)
            log_error(NOT_VALID, setting->name, value.text, complaint(setting, value.text).text);
        result = -EINVAL;
    }
    if (result == 0)
        tuning_apply(overrides);
    log_set_level(settings->log_level);
    warn_of_unknown_names(&file);
    settings_file_free(&file);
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
