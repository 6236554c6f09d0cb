/* What the cards alone show. */
#include "cli/doctor/doctor.h"
#include "cli/doctor/findings.h"
#include "cli/support.h"

enum { DESCRIPTORS_MIN = 1024, DESCRIPTORS_PER_NEIGHBOUR = 2, DESCRIPTORS_SPARE = 64 };

static const struct finding_kind
    cannot_start = {PROBLEM, "weft cannot start",
                    "mend what that host's message on standard error names."},
    cannot_listen = {PROBLEM, "no port to listen on",
                     "widen FI_WEFT_PORTS, or end the processes that hold its ports."},
    few_ports = {WARNING, "fewer ports than cores",
                 "widen FI_WEFT_PORTS: each rank of a host needs a port of its own, and two under "
                 "Open MPI 5 through the provider."},
    few_descriptors = {WARNING, "low descriptor limit",
                       "raise 'ulimit -n' where the ranks start, as in /etc/security/limits.conf."},
    no_attach =
        {WARNING, "cross-memory attach is forbidden",
         "nothing, if large messages inside a host are fast enough. Otherwise set "
         "kernel.yama.ptrace_scope to 1 or less, or allow process_vm_readv in the container."},
    other_key = {PROBLEM, "keys differ between hosts",
                 "give every host the same secret in FI_WEFT_KEY_FILE."},
    other_encryption = {PROBLEM, "only some hosts encrypt",
                        "give every host the same FI_WEFT_ENCRYPT, as 'weft run --encrypt' does."},
    other_setting = {WARNING, "settings differ between hosts",
                     "unless that is meant, start jobs with 'weft run', which passes them on."},
    duplicate =
        {PROBLEM, "duplicate address",
         "give each host an address of its own, or exclude the interface with FI_WEFT_IFACE."},
    down = {PROBLEM, "an interface is down on a network that other hosts use",
            "bring it up with 'ip link set', or exclude it with FI_WEFT_IFACE."};

/* For a job with a rank on every core, in which all talk to all over every rail. */
static uint64_t descriptors_needed(const struct card *card, uint64_t all_cores, uint64_t rails)
{
    return max_u64(DESCRIPTORS_MIN, DESCRIPTORS_SPARE + card->cores * DESCRIPTORS_PER_NEIGHBOUR +
                                        (all_cores - card->cores) * rails);
}

static void check_host(const struct card *card, uint64_t descriptors)
{
    if (card->start_error)
        found(&cannot_start, "%s: %s", card->name, error_text(card->start_error));
    if (card->listen_error)
        found(&cannot_listen, "%s: %s", card->name, error_text(card->listen_error));
    if (card->has_tcp && card->range_size > 0 && card->range_size < card->cores)
        found(&few_ports, "%s has %u cores, and FI_WEFT_PORTS allows %u", card->name, card->cores,
              card->range_size);
    if (card->descriptor_limit < descriptors)
        found(&few_descriptors, "%s allows %ju open files; a rank of a full job may need %ju",
              card->name, (uintmax_t)card->descriptor_limit, (uintmax_t)descriptors);
    if (card->attach_error)
        found(&no_attach, "%s: %s", card->name, strerror(card->attach_error));
}

static void compare_settings(const struct card *first, const struct card *card)
{
    for (size_t i = 0; i < min_u64(settings_count, SETTINGS_MAX); i++) {
        const char *name = settings_table[i].name;
        const struct card_setting *a = &first->settings[i], *b = &card->settings[i];
        if (a->meaning != b->meaning)
            found(equal(name, "FI_WEFT_KEY_FILE")  ? &other_key
                  : equal(name, "FI_WEFT_ENCRYPT") ? &other_encryption
                                                   : &other_setting,
                  "%s is '%s' on %s and '%s' on %s", name, a->text, first->name, b->text,
                  card->name);
    }
}

/* Bridges such as docker0 have the same address everywhere, and weft passes them by. */
static bool is_real(const struct host_address *address)
{
    return address->interface.kind != INTERFACE_VIRTUAL && !ip_is_link_local(address->interface.ip);
}

static bool uses_subnet(const struct card *card, const struct interface *subnet)
{
    for (size_t i = 0; i < card->address_count; i++) {
        const struct host_address *address = &card->addresses[i];
        if (address->use == USE_YES && is_real(address) &&
            interface_shares_subnet(subnet, address->interface.ip))
            return true;
    }
    return false;
}

static void check_address(const struct cluster *cluster, const struct card *card,
                          const struct host_address *address)
{
    struct ip ip = address->interface.ip;
    for (const struct card *other = cluster->cards; other < cluster->cards + cluster->host_count;
         other++) {
        if (address->use == USE_DOWN && other != card && uses_subnet(other, &address->interface)) {
            found(&down, "%s on %s (%s)", address->name, card->name, ip_format(ip).text);
            return;
        }
        int twin = address->use == USE_YES && other < card ? card_find(other, ip) : -1;
        if (twin >= 0) {
            found(&duplicate, "%s is on %s (%s) and on %s (%s)", ip_format(ip).text, other->name,
                  other->addresses[twin].name, card->name, address->name);
            return;
        }
    }
}

static void check_trial(const struct card *card)
{
    static const struct finding_kind no_mpi = {
        WARNING, "no MPI job was tried",
        "load the MPI that your programs use, or name its launcher with --mpirun."};
    static const struct finding_kind failed = {
        PROBLEM, "an MPI job does not run on weft",
        "mend what it names. If this is not your programs' MPI, name theirs with --mpirun."};
    if (card->trial.outcome == TRIAL_NO_MPI)
        found(&no_mpi, "%s has no mpirun or mpiexec in PATH", card->name);
    if (card->trial.outcome == TRIAL_FAILED)
        found(&failed, "%s on %s: %s", card->trial.mpi, card->name, card->trial.text);
}

void diagnose_hosts(const struct cluster *cluster)
{
    uint64_t all_cores = 0;
    for (size_t host = 0; host < cluster->host_count; host++)
        all_cores += cluster->cards[host].cores;
    for (size_t host = 0; host < cluster->host_count; host++) {
        const struct card *card = &cluster->cards[host];
        check_host(card, descriptors_needed(card, all_cores, cluster->visits[host][0].probe_count));
        check_trial(card);
        compare_settings(cluster->cards, card);
        for (size_t i = 0; i < card->address_count; i++)
            if (is_real(&card->addresses[i]))
                check_address(cluster, card, &card->addresses[i]);
    }
}
