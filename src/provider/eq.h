/* Event queues. They belong to the fabric, and each has a lock of its own, taken after a worker's.
 */
#pragma once

#include "provider/wait.h"

struct eq {
    struct fid_eq fid;
    struct fabric *fabric;
    pthread_mutex_t lock;
    struct list events;
    struct wait wait;
    bool writable;
    atomic_size_t bindings;
};

int eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **opened,
            void *context);

/* Binds the event queue `object` to `*slot`, which must be empty. */
int eq_bind(struct eq **slot, struct fid *object, const struct fabric *fabric);

/* Ignores a null queue. */
void eq_unbind(struct eq *eq);

/* Reports an event, or with a positive `error` a failure. Returns 0 or -FI_ENOMEM. */
int eq_report(struct eq *eq, uint32_t kind, struct fi_eq_entry entry, int error);

/* What the strerror calls of both kinds of queue return. */
const char *describe_error(int error, char *text, size_t size);
