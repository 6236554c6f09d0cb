/* The helper thread, which makes progress while the application does not.
 *
 * While the application polls, the helper only wakes now and then to see that it still does. Once
 * it has stopped, the helper takes the lock, finishes the work at hand and parks: it sleeps on the
 * sockets, with no timer unless the protocol needs one. The application's next call finds the lock
 * revoked and starts the timer again. */
#pragma once

#include "base/compiler.h"

#include <pthread.h>

struct worker;

struct helper {
    pthread_t thread;
    bool started;
    bool has_usual_policy, is_urgent; /* the helper's own */
    int epoll, timer;
    atomic_bool parked;    /* changed under the worker's lock */
    bool has_sleeper;      /* parked by an application that waits, and not one that computes */
    atomic_bool returning; /* the application has only yielded its core */
    atomic_bool is_alert;  /* sends have had to wait since the last tick */
    atomic_bool is_backing_off;
    atomic_bool stopping;
};

int helper_start(struct worker *worker);

/* With the lock or without: the helper never waits for it. */
void helper_stop(struct worker *worker);

/* The application has taken the lock. */
void helper_step_back(struct worker *worker);

/* With the lock: sends are waiting, so the next tick must come within one interval. True if
 * that took a system call. */
bool helper_stay_alert(struct worker *worker);

static inline void helper_expect_return(struct helper *helper, bool returning)
{
    atomic_store_explicit(&helper->returning, returning, memory_order_relaxed);
}
