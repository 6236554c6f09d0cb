/* The worker, inside the engine. Its lock covers all that hangs off it, except where noted. */
#pragma once

#include "base/lock.h"
#include "engine/credit.h"
#include "engine/engine.h"
#include "engine/progress/batch.h"
#include "engine/progress/helper.h"
#include "engine/progress/progress.h"
#include "engine/rails.h"
#include "engine/stats.h"
#include "engine/survey/waiting.h"
#include "engine/task.h"
#include "transport/transport.h"

enum { MESSAGE_CLASSES = 6, RTS_CLASSES = 32, SPARE_PAYLOADS = 8 };

/* A token, the listeners that answer to it, and the peers that know it. */
struct identity {
    struct transport transport;
    struct worker *worker;
    struct public_id id;
    struct map peers; /* by the first word of the peer's id */
    size_t channels;
    bool closing;
    struct list link;
};

struct endpoint_slot {
    struct endpoint *endpoint;
    uint16_t generation;
};

struct worker {
    struct lock lock;
    atomic_uint polls; /* by the application; the helper watches it without the lock */
    struct progress progress;
    struct batch batch;
    const struct clock *clock;

    uint64_t operations, bytes; /* that the application has sent or fetched */
    uint64_t steps;             /* its receives, sends that leave a queue, and the steps of tasks */

    struct list busy_peers; /* with something to send, or due to be lost or freed */
    struct endpoint_slot *endpoints;
    size_t endpoint_count;
    struct pool ops, rendezvous_pool, match_nodes;
    struct list ready_triggers;
    bool is_firing;
    struct tasks tasks;
    struct list identities; /* its own, and then those of named services */
    struct map regions;
    struct region *last_region;
    struct identity identity;

    struct pool messages[MESSAGE_CLASSES];
    struct iovec spare_payloads[SPARE_PAYLOADS];
    struct budget budget;
    struct stats *stats; /* or null */
    bool had_burst;
    struct list waiting_rts; /* unexpected messages that wait at their senders, oldest first */
    /* Those that the budget had no room for in their turn, by the logarithm of their size. */
    struct list overdue_rts[RTS_CLASSES];
    bool has_overdue_rts;

    struct list due_peers; /* to connect to or to leave, soonest first */
    bool exiting, is_abrupt;
    bool is_finishing_sends;
    unsigned sleepers; /* threads that are blocked in a wait */
    bool is_launched, has_awaited_launcher;
    atomic_bool awaits_launcher; /* the lock's holder does; read without the lock */

    struct rails rails;
    struct membership *membership; /* null unless it is a rank of a job */
    struct waiting waiting;

    struct helper helper;
    struct list link; /* among the process's workers, under their own mutex */
    unsigned fork_generation;
    struct settings settings;
};

#define worker_assert_locked(worker) lock_assert_held(&(worker)->lock)

static inline uint64_t worker_now(const struct worker *worker)
{
    return worker->clock->now(worker->clock);
}

static inline void worker_sleep_until(const struct worker *worker, uint64_t deadline)
{
    worker->clock->sleep(worker->clock, deadline, -1);
}

/* At exit, the buffers that triggers name may be gone. */
static inline bool worker_has_triggers(const struct worker *worker)
{
    return !list_empty(&worker->ready_triggers) && !worker->exiting;
}

static inline unsigned worker_polls(const struct worker *worker)
{
    return atomic_load_explicit(&worker->polls, memory_order_relaxed);
}

/* identity.c. `endpoint` is the one that a look-up is answered with. */
int identity_open(struct identity *identity, struct worker *worker, const struct settings *settings,
                  uint32_t endpoint);
void identity_close(struct identity *identity);

/* loss.c. Before the application or the user hears of `error`. */
void worker_await_launcher(struct worker *worker, int error);

/* leave.c */
void identity_shut_down(struct identity *identity, uint64_t patience);
