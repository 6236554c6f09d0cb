/* The wait object that an application sees: a descriptor, or a mutex and a condition.
 *
 * A bell sounds for as long as something is raised on it. It has a lock of its own, under which no
 * other is waited for, so any thread may call these with any lock held. */
#pragma once

#include "base/compiler.h"

#include <pthread.h>
#include <rdma/fi_eq.h>
#include <semaphore.h>

/* An application may hold `mutex` while it calls weft, so weft cannot wait for it under a worker's
 * lock. When it is taken, a courier thread does the waiting and then the broadcast. */
struct condition {
    pthread_mutex_t mutex;
    pthread_cond_t cond;
    pthread_t courier;
    sem_t errands;
    atomic_bool has_errand, stopping;
};

struct bell {
    enum fi_wait_obj kind;
    pthread_mutex_t lock;
    size_t raised;
    bool poked;
    /* The descriptor is made when first needed, and kept up to date only while it is watched. */
    int fd;
    bool readable;
    bool exposed; /* by FI_GETWAIT */
    size_t sleepers;
    struct condition condition; /* of an exposed FI_WAIT_MUTEX_COND */
};

/* Returns -FI_EINVAL unless `kind` is a wait object in its own right. */
int bell_open(struct bell *bell, enum fi_wait_obj kind);
void bell_close(struct bell *bell);

void bell_raise(struct bell *bell);
void bell_lower(struct bell *bell);

/* Sounds it until the next bell_hear(). */
void bell_poke(struct bell *bell);

/* Whether it sounds. */
bool bell_hear(struct bell *bell);

/* Returns 0 when it sounds or the deadline has come, and perhaps earlier; or -FI_EINTR. */
int bell_sleep(struct bell *bell, uint64_t deadline);

/* FI_GETWAIT and FI_GETWAITOBJ. A null bell stands for FI_WAIT_NONE. */
int bell_control(struct bell *bell, int command, void *argument);

/* An eventfd, or a negative error that has been logged. */
int event_fd_open(void);

/* Returns 1 if it is readable, 0 at the deadline, or a negative error. */
int event_fd_await(int fd, uint64_t deadline);
