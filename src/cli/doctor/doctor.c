/* weft doctor: the steps that every rank takes together. */
#include "cli/doctor/doctor.h"

#include "cli/command.h"
#include "cli/doctor/findings.h"
#include "cli/job.h"
#include "cli/support.h"
#include "cli/terminal.h"

#include <stdlib.h>
#include <sys/stat.h>

static const char usage[] =
    "usage: weft doctor [--mpirun PATH] [-- LAUNCHER-OPTION...]\n"
    "\n"
    "Checks this host or, under a PMIx launcher, every rail between the job's hosts.\n"
    "On each it starts a small MPI job, with the launcher in PATH or the one named.\n"
    "It says what is wrong and what to do, and exits with 1 if there is a problem.\n"
    "\n"
    "Examples:\n"
    "  weft doctor                     this host\n"
    "  weft doctor -- -H a,b           this host, and an MPI job between two hosts\n"
    "  mpirun -H a,b weft doctor       two hosts\n"
    "  weft run -H a,b weft doctor     the same, with this shell's FI_WEFT_* settings\n";

/* The first thing that ranks exchange. Every version must keep its layout. */
struct badge {
    char version[32];
    char name[72];
    char boot[40]; /* with `network`, tells hosts apart that have one name */
    uint64_t network;
};

/* What one rank knows of the job. */
struct party {
    struct launch launch;
    struct badge *badges; /* by rank */
    int *leaders;         /* by host: the first rank there, which speaks for it */
    int host;             /* that this rank speaks for, or -1 */
    struct cluster cluster;
};

static struct badge make_badge(const struct card *card)
{
    struct badge badge = {.version = WEFT_VERSION};
    memcpy(badge.name, card->name, sizeof card->name);
    FILE *boot = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (boot) {
        if (!fgets(badge.boot, sizeof badge.boot, boot))
            badge.boot[0] = '\0';
        fclose(boot);
    }
    struct stat network;
    if (stat("/proc/self/ns/net", &network) == 0)
        badge.network = network.st_ino;
    return badge;
}

static void elect_leaders(struct party *party)
{
    size_t count = 0;
    party->leaders = allocate_or_die(party->launch.size, sizeof *party->leaders);
    for (int rank = 0; rank < party->launch.size; rank++) {
        size_t host = count;
        while (host > 0 && memcmp(&party->badges[party->leaders[host - 1]], &party->badges[rank],
                                  sizeof(struct badge)) != 0)
            host--;
        if (host == 0 && rank == party->launch.rank)
            party->host = (int)count;
        if (host == 0)
            party->leaders[count++] = rank;
    }
    party->cluster.host_count = count;
    party->cluster.visit_count = min_u64(count - 1, PEERS_MAX);
}

/* Different versions could not read each other's cards. */
static bool versions_agree(const struct party *party)
{
    static const struct finding_kind other_version = {
        PROBLEM, "versions differ between hosts",
        "install the same weft everywhere, and run this again to try the rails."};
    const struct badge *first = party->badges;
    bool agree = true;
    for (size_t host = 1; host < party->cluster.host_count; host++) {
        const struct badge *badge = &party->badges[party->leaders[host]];
        if (memcmp(first->version, badge->version, sizeof badge->version) != 0) {
            found(&other_version, "%.64s has weft %.32s and %.64s has %.32s", first->name,
                  first->version, badge->name, badge->version);
            agree = false;
        }
    }
    return agree;
}

/* Each leader publishes its entry of `by_host`, and those that want them fetch the others'. */
static void share(const struct party *party, void *by_host, size_t size, bool is_wanted)
{
    if (party->cluster.host_count == 1)
        return;
    char *entries = by_host;
    job_watch();
    job_check(party->host < 0 ? launch_publish("", 1)
                              : launch_publish(entries + party->host * size, size));
    for (size_t host = 0; is_wanted && host < party->cluster.host_count; host++)
        job_check(launch_fetch(party->leaders[host], entries + host * size, size));
}

static void keep_in_step(void)
{
    job_watch();
    job_check(launch_fence());
}

/* In each round every host sends to one other and receives from one, so none is crowded. */
static void try_rails(const struct party *party)
{
    const struct cluster *cluster = &party->cluster;
    struct visit *visits = party->host < 0 ? NULL : cluster->visits[party->host];
    if (visits) {
        plan_peers(party->host, cluster->host_count, visits);
        for (size_t i = 0; i < cluster->visit_count; i++)
            plan_rails(&cluster->cards[party->host], &cluster->cards[visits[i].peer], &visits[i]);
        job_watch();
        probes_check(cluster, party->host);
    }
    for (size_t i = 0; i < cluster->visit_count; i++) {
        keep_in_step();
        if (visits)
            probes_measure(&cluster->cards[party->host], &cluster->cards[visits[i].peer],
                           &visits[i]);
    }
}

static void check_visit(const struct cluster *cluster, const struct visit *visit)
{
    bool is_sound = visit->peer < cluster->host_count && visit->probe_count <= RAILS_MAX;
    for (size_t i = 0; is_sound && i < visit->probe_count; i++) {
        const struct probe *probe = &visit->probes[i];
        is_sound = probe->local < ADDRESSES_MAX && probe->remote < ADDRESSES_MAX &&
                   (unsigned)probe->outcome <= LARGE_LOST;
    }
    if (!is_sound)
        die(EXIT_FAILURE, "a rank's results make no sense: it may run another build of weft");
}

static void examine(struct party *party, struct card *card, const struct settings *settings,
                    const struct trial_options *options)
{
    struct cluster *cluster = &party->cluster;
    bool leads = party->host >= 0, listens = leads && cluster->host_count > 1;
    cluster->cards = allocate_or_die(cluster->host_count, sizeof *cluster->cards);
    cluster->visits = allocate_or_die(cluster->host_count, sizeof *cluster->visits);
    if (leads) {
        card->start_error = card_try_engine(settings);
        job_watch();
        if (card->start_error == 0)
            card->trial = trial_run(options, card);
        if (listens)
            responder_start(card, settings);
        cluster->cards[party->host] = *card;
    }
    share(party, cluster->cards, sizeof *cluster->cards, leads);
    for (size_t host = 0; leads && host < cluster->host_count; host++)
        card_clean(&cluster->cards[host]);
    try_rails(party);
    share(party, cluster->visits, sizeof *cluster->visits, party->launch.rank == 0);
    if (listens)
        responder_stop();
}

static void print_lone_host(const struct card *card)
{
    for (size_t i = 0; i < card->address_count; i++) {
        const struct host_address *address = &card->addresses[i];
        printf("  %s %-28s MTU %-5u %s\n", padded(address->name, 10).text,
               ip_format(address->interface.ip).text, card->mtus[i],
               address->use == USE_DOWN                          ? "down"
               : address->interface.kind == INTERFACE_NO_CARRIER ? "no carrier"
                                                                 : "up");
    }
    puts("To try the rails, run it on several hosts: mpirun -H a,b weft doctor");
}

static void judge(const struct cluster *cluster)
{
    for (size_t host = 0; host < cluster->host_count; host++)
        for (size_t i = 0; i < cluster->visit_count; i++)
            check_visit(cluster, &cluster->visits[host][i]);
    if (cluster->host_count == 1) {
        print_heading("weft " WEFT_VERSION " on %s", printable(cluster->cards->name).text);
        print_lone_host(cluster->cards);
    } else {
        print_heading("weft " WEFT_VERSION " on %zu hosts", cluster->host_count);
        print_rails(cluster);
    }
    const struct card *first = cluster->cards;
    if (first->trial.outcome == TRIAL_RAN)
        printf("\nFrom %s, a job of %u rank%s ran on weft under %s.\n", printable(first->name).text,
               first->trial.ranks, plural(first->trial.ranks), printable(first->trial.mpi).text);
    diagnose_hosts(cluster);
    diagnose_rails(cluster);
}

int doctor_command(char **arguments)
{
    struct trial_options options = {0};
    for (; *arguments && !equal(*arguments, "--"); arguments++)
        if (!take_option(&arguments, "--mpirun", &options.mpirun))
            return help_or_refuse("doctor", usage, *arguments);
    options.launcher_options = *arguments ? arguments + 1 : arguments;
    struct settings settings = *checked_settings();
    struct card card;
    card_write(&card, &settings);

    struct badge badge = make_badge(&card);
    struct party party = {.launch = job_join(), .host = -1};
    party.badges = allocate_or_die(party.launch.size, sizeof badge);
    job_check(launch_exchange(&badge, party.badges, sizeof badge));
    elect_leaders(&party);
    if (versions_agree(&party)) {
        examine(&party, &card, &settings, &options);
        if (party.launch.rank == 0)
            judge(&party.cluster);
    }
    bool has_problems = party.launch.rank == 0 && findings_print();
    job_leave();
    free(party.badges);
    free(party.leaders);
    free(party.cluster.cards);
    free(party.cluster.visits);
    return has_problems ? EXIT_FAILURE : EXIT_SUCCESS;
}
