/* The FI_WEFT_* settings: one table gives each its name, default, help and parser. */
#pragma once

#include "base/ip.h"
#include "base/log.h"
#include "base/settings_file.h"

#include <limits.h>
#include <sched.h>

#define SETTINGS_PREFIX "FI_WEFT_"

enum {
    IFACE_RULES_MAX = 32,
    IFACE_PATTERN_MAX = 32,
    SERVICE_IPS_MAX = 8,
    CONGESTION_NAME_SIZE = 16
};

struct iface_rule {
    bool exclude;
    char pattern[IFACE_PATTERN_MAX]; /* a name or glob; empty for a CIDR block */
    struct ip block;
    unsigned prefix; /* in bits of the 128-bit form */
};

struct settings {
    bool shm, tcp;
    struct iface_rule iface_rules[IFACE_RULES_MAX];
    unsigned iface_rule_count;
    uint16_t port_low, port_high; /* both 0 for any port */
    uint64_t peer_timeout_ns;
    char congestion[CONGESTION_NAME_SIZE]; /* empty to leave the choice to weft */
    bool cma;
    bool encrypt;
    char key_file[PATH_MAX]; /* empty for none */
    bool helper;
    uint64_t helper_interval_ns;
    cpu_set_t helper_cpus;          /* empty to inherit the caller's */
    char stats_directory[PATH_MAX]; /* empty for none */
    uint64_t stall_timeout_ns;      /* NEVER if it is off */
    bool aborts_on_deadlock;
    enum log_level log_level;

    /* Not from the environment: a named service's listeners, on these addresses or else on all. */
    bool is_service;
    unsigned service_ip_count;
    struct ip service_ips[SERVICE_IPS_MAX];
};

struct setting {
    const char *name;          /* in full, such as FI_WEFT_CMA */
    const char *default_value; /* as a user would type it; empty for none */
    const char *accepts;
    const char *help;
    bool (*parse)(const char *text, struct settings *settings);
};

extern const struct setting settings_table[];
extern const size_t settings_count;

struct setting_value {
    const char *text;
    enum { FROM_DEFAULT, FROM_FILE, FROM_ENVIRONMENT } origin;
    unsigned line; /* of the file */
};

/* The environment's, or else that of the file's last line on it, or else the default. */
struct setting_value setting_value(const struct setting *setting, const struct settings_file *file);

/* Reads the environment and the file, and sets the log level and the tuning table. Logs each wrong
 * value and returns -EINVAL if there was one. Warns, once in a process, of unknown names. */
int settings_load(struct settings *settings);

/* Whether FI_WEFT_IFACE lets weft use this address of this interface. */
bool settings_allow_interface(const struct settings *settings, const char *name, struct ip ip);
