#include "provider/cntr.h"

#include "provider/info.h"
#include "provider/refuse.h"

#include <stdlib.h>

enum change { ADD, ADD_FAILURES, SET, SET_FAILURES };

/* What a waiter is waiting for: enough successes, or any change in the failures. */
struct goal {
    const struct cntr *cntr;
    uint64_t successes, failures;
};

/* ---- Counting ---- */

NOINLINE void cntr_add(struct cntr *cntr, uint64_t successes, uint64_t failures)
{
    counter_add(&cntr->counter, successes, failures);
    cntr->events++;
    wait_notify(&cntr->wait);
}

void cntr_set(struct cntr *cntr, uint64_t successes, uint64_t failures)
{
    counter_set(&cntr->counter, successes, failures);
    /* Clearing failures is no failure, and must not hide the next ones. */
    cntr->failures_told = min_u64(cntr->failures_told, failures);
    cntr->events++;
    wait_notify(&cntr->wait);
}

int cntr_check(struct fid_cntr *fid, const struct domain *domain)
{
    if (!fid || fid->fid.fclass != FI_CLASS_CNTR)
        return -FI_EINVAL;
    return cntr_of(fid)->domain == domain ? 0 : -FI_EDOMAIN;
}

int cntr_bind(struct cntr_bindings *bindings, const struct domain *domain, struct cntr *cntr,
              uint64_t flags)
{
    static const uint64_t event_flags[COUNTED_EVENTS] = {
        [COUNT_SEND] = FI_SEND,
        [COUNT_RECV] = FI_RECV,
        [COUNT_WRITE] = FI_WRITE,
        [COUNT_READ] = FI_READ,
        [COUNT_REMOTE_WRITE] = FI_REMOTE_WRITE,
        [COUNT_REMOTE_READ] = FI_REMOTE_READ,
    };
    if (cntr->domain != domain)
        return -FI_EDOMAIN;
    if (flags & ~(FI_SEND | FI_RECV | INITIATOR_CAPS | TARGET_CAPS))
        return -FI_EBADFLAGS;
    for (size_t i = 0; i < COUNTED_EVENTS; i++)
        if (flags & event_flags[i] && bindings->of[i])
            return -FI_EINVAL;
    for (size_t i = 0; i < COUNTED_EVENTS; i++) {
        if (flags & event_flags[i]) {
            bindings->of[i] = cntr;
            cntr->bindings++;
        }
    }
    return 0;
}

void cntr_unbind(struct cntr_bindings *bindings)
{
    for (size_t i = 0; i < COUNTED_EVENTS; i++)
        if (bindings->of[i])
            bindings->of[i]->bindings--;
    *bindings = (struct cntr_bindings){0};
}

/* ---- The application's calls ---- */

struct reading {
    struct cntr *cntr;
    const uint64_t *count;
    uint64_t *last_read;
    uint64_t value;
};

static bool read_count(void *context)
{
    struct reading *reading = context;
    struct cntr *cntr = reading->cntr;
    /* Another thread's reads are not this one's. */
    if (!pthread_equal(cntr->reader, pthread_self()))
        cntr->successes_read = cntr->failures_read = 0;
    cntr->reader = pthread_self();
    reading->value = *reading->last_read = *reading->count;
    if (reading->count == &cntr->counter.failures)
        cntr->failures_told = reading->value;
    if (cntr->successes_read == cntr->counter.successes &&
        cntr->failures_read == cntr->counter.failures)
        wait_mark_seen(&cntr->wait);
    return false; /* only the caller knows what it is waiting for */
}

static uint64_t poll_count(struct reading reading)
{
    struct worker *worker = reading.cntr->domain->worker;
    worker_lock(worker);
    worker_wait(worker, read_count, &reading);
    return reading.value;
}

static int change_count(struct fid_cntr *fid, enum change change, uint64_t value)
{
    struct cntr *cntr = cntr_of(fid);
    const struct counter *now = &cntr->counter;
    worker_lock(cntr->domain->worker);
    if (change == ADD || change == ADD_FAILURES)
        cntr_add(cntr, change == ADD ? value : 0, change == ADD ? 0 : value);
    else
        cntr_set(cntr, change == SET ? value : now->successes,
                 change == SET ? now->failures : value);
    cntr->events--; /* the application knows of this one */
    worker_run_triggers(cntr->domain->worker);
    worker_unlock(cntr->domain->worker);
    return 0;
}

static uint64_t cntr_read(struct fid_cntr *fid)
{
    struct cntr *cntr = cntr_of(fid);
    return poll_count((struct reading){cntr, &cntr->counter.successes, &cntr->successes_read, 0});
}

static uint64_t cntr_readerr(struct fid_cntr *fid)
{
    struct cntr *cntr = cntr_of(fid);
    return poll_count((struct reading){cntr, &cntr->counter.failures, &cntr->failures_read, 0});
}

static int add_successes(struct fid_cntr *fid, uint64_t value)
{
    return change_count(fid, ADD, value);
}

static int add_failures(struct fid_cntr *fid, uint64_t value)
{
    return change_count(fid, ADD_FAILURES, value);
}

static int set_successes(struct fid_cntr *fid, uint64_t value)
{
    return change_count(fid, SET, value);
}

static int set_failures(struct fid_cntr *fid, uint64_t value)
{
    return change_count(fid, SET_FAILURES, value);
}

static bool is_decided(const void *subject)
{
    const struct goal *goal = subject;
    return goal->cntr->counter.successes >= goal->successes ||
           goal->cntr->counter.failures != goal->failures;
}

static int cntr_wait(struct fid_cntr *fid, uint64_t threshold, int timeout)
{
    struct cntr *cntr = cntr_of(fid);
    struct worker *worker = cntr->domain->worker;
    uint64_t deadline = wait_deadline(timeout);
    worker_lock(worker);
    struct goal goal = {cntr, threshold, cntr->failures_told};
    int error;
    do
        error = wait_until(&cntr->wait, is_decided, &goal, deadline);
    while (error == -FI_EINTR);
    if (!error && cntr->counter.successes < threshold) {
        cntr->failures_told = cntr->counter.failures;
        error = -FI_EAVAIL;
    }
    worker_unlock(worker);
    return error;
}

static int cntr_retire(struct fid *fid)
{
    struct cntr *cntr = CONTAINER_OF(fid, struct cntr, fid.fid);
    if (cntr->bindings > 0)
        return -FI_EBUSY;
    counter_destroy(&cntr->counter);
    return 0;
}

static int cntr_close(struct fid *fid)
{
    struct cntr *cntr = CONTAINER_OF(fid, struct cntr, fid.fid);
    return wait_close_owner(&cntr->wait, cntr->domain, fid, cntr_retire);
}

static int cntr_control(struct fid *fid, int command, void *argument)
{
    return bell_control(CONTAINER_OF(fid, struct cntr, fid.fid)->wait.bell, command, argument);
}

static struct fi_ops cntr_fid_ops = FID_OPS(cntr_close, UNSUPPORTED, cntr_control);

static struct fi_ops_cntr cntr_ops = {
    .size = sizeof(struct fi_ops_cntr),
    .read = cntr_read,
    .readerr = cntr_readerr,
    .add = add_successes,
    .set = set_successes,
    .wait = cntr_wait,
    .adderr = add_failures,
    .seterr = set_failures,
};

int cntr_open(struct fid_domain *domain, struct fi_cntr_attr *attr, struct fid_cntr **opened,
              void *context)
{
    if (!attr || !opened)
        return -FI_EINVAL;
    if (attr->flags)
        return -FI_EBADFLAGS;
    if (attr->events != FI_CNTR_EVENTS_COMP)
        return -FI_ENOSYS;
    struct cntr *cntr = calloc(1, sizeof *cntr);
    if (!cntr)
        return -FI_ENOMEM;
    cntr->domain = domain_of(domain);
    struct wait_config waiting = {attr->wait_obj, attr->wait_set, cntr->domain->fabric,
                                  cntr->domain->worker, .is_counter = true};
    int error = wait_open(&cntr->wait, &waiting);
    if (error) {
        free(cntr);
        return error;
    }
    cntr->fid.fid = (struct fid){FI_CLASS_CNTR, context, &cntr_fid_ops};
    cntr->fid.ops = &cntr_ops;
    counter_init(&cntr->counter, cntr->domain->worker);
    domain_adopt(cntr->domain);
    *opened = &cntr->fid;
    return 0;
}
