/* The engine's part in a job: a worker, and what is under way to each PE.
 *
 * Small puts and atomics ask for no answer. A PE that has been sent anything is marked dirty, and
 * quiet flushes the dirty ones. Contexts share all of this, so a quiet may complete more than it
 * must. The worker's lock covers it. */
#pragma once

#include "coll/coll.h"

struct pe {
    struct remote remote;
    uint64_t sent; /* counts what has made it dirty */
    struct list dirty_link;
};

struct net {
    struct worker *worker;
    struct endpoint *endpoint;
    struct coll *coll;
    struct pe *pes;
    struct list dirty;
    atomic_bool is_dirty; /* the list is not empty; read without the lock */
    size_t under_way, long_writes;
    unsigned sends;
    bool expects_departures;
};

extern __attribute__((visibility("hidden"))) struct net net;

/* Opens a worker that serves the symmetric segments. Failures end the job. */
void net_start(const char *routine, const struct settings *settings, struct long_address *address);

void net_meet(const char *routine, int pe, const void *published, size_t size);

/* Connects to the next PE, so that no PE's death goes unnoticed. */
void net_watch_neighbour(const char *routine);

/* membership.c: once every PE has been met. */
void net_join_job(void);

/* Has every PE flush its files, tells it that the job is ending, and stops the worker. */
void net_announce_exit(int status);

void net_finish(void);

/* ---- With the lock ---- */

/* An operation whose failure ends the job. `count`, unless null, includes it until it is done. */
struct op *net_new_op(const char *routine, int pe, uint32_t flags, size_t *count);

/* Its callback, which one that replaces it must call last. */
void net_op_done(struct op *op);

/* It lets go of the lock between polls. */
void net_wait_until_at_most(const size_t *count, size_t limit);
