#include "provider/cntr.h"

#include "provider/refuse.h"

#include <stdlib.h>

enum change { ADD, SET };

/* What a waiter is waiting for: enough successes, or any change in the failures. */
struct goal {
    const struct cntr *cntr;
    uint64_t successes, failures;
};

static struct cntr *cntr_of(struct fid_cntr *fid)
{
    return CONTAINER_OF(fid, struct cntr, fid);
}

static uint64_t poll_count(const struct cntr *cntr, const uint64_t *count)
{
    struct worker *worker = cntr->domain->worker;
    worker_lock(worker);
    bool worked = worker_progress(worker);
    uint64_t value = *count;
    worker_unlock(worker);
    if (!worked)
        worker_relax(worker);
    return value;
}

static int change_count(struct cntr *cntr, uint64_t *count, enum change change, uint64_t value)
{
    worker_lock(cntr->domain->worker);
    *count = change == ADD ? *count + value : value;
    wait_notify(&cntr->wait);
    worker_unlock(cntr->domain->worker);
    return 0;
}

static uint64_t cntr_read(struct fid_cntr *fid)
{
    return poll_count(cntr_of(fid), &cntr_of(fid)->successes);
}

static uint64_t cntr_readerr(struct fid_cntr *fid)
{
    return poll_count(cntr_of(fid), &cntr_of(fid)->failures);
}

static int cntr_add(struct fid_cntr *fid, uint64_t value)
{
    return change_count(cntr_of(fid), &cntr_of(fid)->successes, ADD, value);
}

static int cntr_adderr(struct fid_cntr *fid, uint64_t value)
{
    return change_count(cntr_of(fid), &cntr_of(fid)->failures, ADD, value);
}

static int cntr_set(struct fid_cntr *fid, uint64_t value)
{
    return change_count(cntr_of(fid), &cntr_of(fid)->successes, SET, value);
}

static int cntr_seterr(struct fid_cntr *fid, uint64_t value)
{
    return change_count(cntr_of(fid), &cntr_of(fid)->failures, SET, value);
}

static bool is_decided(const void *subject)
{
    const struct goal *goal = subject;
    return goal->cntr->successes >= goal->successes || goal->cntr->failures != goal->failures;
}

static int cntr_wait(struct fid_cntr *fid, uint64_t threshold, int timeout)
{
    struct cntr *cntr = cntr_of(fid);
    struct worker *worker = cntr->domain->worker;
    uint64_t deadline = wait_deadline(timeout);
    worker_lock(worker);
    struct goal goal = {cntr, threshold, cntr->failures};
    int error;
    do
        error = wait_until(&cntr->wait, worker, is_decided, &goal, deadline);
    while (error == -FI_EINTR);
    if (!error && cntr->successes < threshold)
        error = -FI_EAVAIL;
    worker_unlock(worker);
    return error;
}

static int cntr_retire(struct fid *fid)
{
    struct cntr *cntr = CONTAINER_OF(fid, struct cntr, fid.fid);
    if (cntr->bindings > 0)
        return -FI_EBUSY;
    wait_close(&cntr->wait);
    return 0;
}

static int cntr_close(struct fid *fid)
{
    return domain_close_child(CONTAINER_OF(fid, struct cntr, fid.fid)->domain, fid, cntr_retire);
}

static struct fi_ops cntr_fid_ops = FID_OPS(cntr_close, UNSUPPORTED, UNSUPPORTED);

static struct fi_ops_cntr cntr_ops = {
    .size = sizeof(struct fi_ops_cntr),
    .read = cntr_read,
    .readerr = cntr_readerr,
    .add = cntr_add,
    .set = cntr_set,
    .wait = cntr_wait,
    .adderr = cntr_adderr,
    .seterr = cntr_seterr,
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
    int error = wait_open(&cntr->wait, attr->wait_obj);
    if (error) {
        free(cntr);
        return error;
    }
    cntr->fid.fid = (struct fid){FI_CLASS_CNTR, context, &cntr_fid_ops};
    cntr->fid.ops = &cntr_ops;
    cntr->domain = domain_of(domain);
    domain_adopt(cntr->domain);
    *opened = &cntr->fid;
    return 0;
}
