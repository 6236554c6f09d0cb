/* Between the files of `weft doctor`.
 *
 * The first rank of each host writes a card, and probes the rails to a few other hosts. Cards and
 * results travel through the launcher, never over the network under test. Rank 0 judges them. */
#pragma once

#include "base/clock.h"
#include "cli/host.h"

enum {
    PEERS_MAX = 8,  /* that one host probes */
    RAILS_MAX = 16, /* between two hosts */
    PORTS_MAX = 16, /* tried out of FI_WEFT_PORTS */
    SETTINGS_MAX = 32,
    ADDRESSES_MAX = INTERFACES_MAX + 8, /* with room for some that are down */
    SECRET_SIZE = 16,
};

#define STEP_TIME (2500 * MSEC) /* outlasts one lost SYN */

struct card_setting {
    char text[64];
    uint32_t meaning; /* a digest: equal for 60s and 1min, and for two copies of one key */
};

/* A real job on a host's MPI. */
struct trial {
    enum { TRIAL_SKIPPED, TRIAL_NO_MPI, TRIAL_FAILED, TRIAL_RAN } outcome;
    uint32_t ranks;
    char mpi[224];
    char text[640]; /* why it failed */
};

struct trial_options {
    const char *mpirun;      /* or NULL */
    char **launcher_options; /* none for two ranks on this host */
};

struct card {
    char name[HOST_NAME_MAX + 1];
    uint8_t question[SECRET_SIZE], answer[SECRET_SIZE]; /* tell this host from any other */
    bool has_tcp;
    int start_error, attach_error, listen_error; /* positive errno values */
    uint64_t descriptor_limit;
    uint32_t cores, range_size;
    uint32_t address_count, port_count;
    struct host_address addresses[ADDRESSES_MAX];
    uint32_t mtus[ADDRESSES_MAX];
    uint16_t ports[PORTS_MAX];
    uint16_t control_port; /* outside FI_WEFT_PORTS, to tell a firewall from a dead rail; or 0 */
    struct card_setting settings[SETTINGS_MAX];
    struct trial trial;
};

enum outcome { WORKS, UNREACHABLE, PORTS_BLOCKED, WRONG_HOST, SMALL_LOST, LARGE_LOST };

/* One rail, dialled from one end. */
struct probe {
    uint8_t local, remote; /* indexes into the two cards' addresses */
    bool should_work;      /* real interfaces on one subnet; others need not lead anywhere */
    enum outcome outcome;
    int error;
    uint16_t port;                      /* one that accepted */
    uint16_t blocked_ports;             /* a bit for each of the card's */
    float latency_ns, bytes_per_second; /* 0 if not measured */
};

struct visit {
    uint32_t peer, probe_count;
    struct probe probes[RAILS_MAX];
};

struct cluster {
    size_t host_count, visit_count; /* every host makes as many visits */
    struct card *cards;
    struct visit (*visits)[PEERS_MAX];
};

/* card.c. It forks, and so comes before any thread. */
void card_write(struct card *card, const struct settings *settings);

/* Starts and stops a worker, which logs what is wrong. Returns 0 or a positive errno. */
int card_try_engine(const struct settings *settings);

/* Makes a card from another rank safe to read. */
void card_clean(struct card *card);

/* The index of that address, or -1. */
int card_find(const struct card *card, struct ip ip);

/* trial.c. It ends within job_patience(). */
struct trial trial_run(const struct trial_options *options, const struct card *card);

/* plan.c. If a visits b, then b visits a. */
void plan_peers(size_t host, size_t host_count, struct visit visits[PEERS_MAX]);
void plan_rails(const struct card *mine, const struct card *theirs, struct visit *visit);

/* responder.c. Listens, adds the ports to the card, and answers until it is stopped. */
void responder_start(struct card *card, const struct settings *settings);
void responder_stop(void);

/* probe.c. Checks run all at once, so that dead rails share their time-outs; measurements in turn.
 */
void probes_check(const struct cluster *cluster, size_t host);
void probes_measure(const struct card *mine, const struct card *theirs, struct visit *visit);

/* matrix.c */
void print_rails(const struct cluster *cluster);

/* diagnose_hosts.c and diagnose_rails.c. These add to the findings. */
void diagnose_hosts(const struct cluster *cluster);
void diagnose_rails(const struct cluster *cluster);
