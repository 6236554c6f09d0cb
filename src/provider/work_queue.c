/* libfabric's deferred work queue: transfers and changes to counters, queued on a domain. */
#include "provider/deferred.h"

#include <rdma/fi_trigger.h>
#include <stdlib.h>

/* ---- Queueing ---- */

static bool is_counted_by(const struct ep *ep, const struct op *op, const struct cntr *cntr)
{
    enum counted_event event = op->front_flags & FI_READ ? COUNT_READ : COUNT_WRITE;
    if (op->front_flags & (FI_SEND | FI_RECV))
        event = op->front_flags & FI_SEND ? COUNT_SEND : COUNT_RECV;
    return ep->cntrs.of[event] == cntr;
}

/* The endpoint hears of the work only if asked, or of a failure that nothing else would show. */
static void on_work_done(struct op *op)
{
    struct deferred *deferred = fabric_op_of(op)->deferred;
    bool is_release = op->flags & OP_MULTI;
    bool reports = deferred->reports_success || (op->error && !deferred->result);
    if ((!is_release || op->error) &&
        !(reports && is_counted_by(deferred->ep, op, deferred->result)))
        cntr_count(deferred->result, op->error);
    if (reports)
        deferred->report(op);
    else
        op_free(op);
    if (is_release || !deferred->takes_many)
        deferred_free(deferred);
}

static uint64_t caps_needed(enum fi_op_type type)
{
    static const uint64_t caps[] = {
        [FI_OP_RECV] = FI_MSG | FI_RECV,
        [FI_OP_SEND] = FI_MSG | FI_SEND,
        [FI_OP_TRECV] = FI_TAGGED | FI_RECV,
        [FI_OP_TSEND] = FI_TAGGED | FI_SEND,
        [FI_OP_READ] = FI_RMA | FI_READ,
        [FI_OP_WRITE] = FI_RMA | FI_WRITE,
        [FI_OP_ATOMIC] = FI_ATOMIC | FI_WRITE,
        [FI_OP_FETCH_ATOMIC] = FI_ATOMIC | FI_READ,
        [FI_OP_COMPARE_ATOMIC] = FI_ATOMIC | FI_READ,
    };
    return caps[type];
}

static int check_ep(struct fid_ep *fid, const struct domain *domain, uint64_t needed)
{
    if (!fid || fid->fid.fclass != FI_CLASS_EP)
        return -FI_EINVAL;
    const struct ep *ep = ep_of(fid);
    if (ep->domain != domain)
        return -FI_EDOMAIN;
    if (!ep->enabled)
        return -FI_EOPBADSTATE;
    if ((ep->caps & needed) != needed)
        return -FI_EOPNOTSUPP;
    return (needed & FI_RECV ? ep->rx.cq : ep->tx.cq) ? 0 : -FI_ENOCQ;
}

static int describe_message(struct ep *ep, const struct fi_deferred_work *work, uint64_t *flags,
                            struct call *call)
{
    uint64_t caps = caps_needed(work->op_type);
    bool tagged = caps & FI_TAGGED;
    struct fi_msg_tagged request =
        tagged ? work->op.tagged->msg : untagged_request(&work->op.msg->msg);
    *flags = tagged ? work->op.tagged->flags : work->op.msg->flags;
    return (caps & FI_SEND ? describe_send : describe_receive)(ep, &request, tagged ? OP_TAGGED : 0,
                                                               *flags, call);
}

static int describe_work(struct ep *ep, const struct fi_deferred_work *work, uint64_t *flags,
                         struct call *call)
{
    const struct fi_op_fetch_atomic *fetch = work->op.fetch_atomic;
    const struct fi_op_compare_atomic *compare = work->op.compare_atomic;
    struct atomic_request request;
    switch (work->op_type) {
    case FI_OP_READ:
    case FI_OP_WRITE:
        *flags = work->op.rma->flags;
        return describe_rma(ep, &work->op.rma->msg, caps_needed(work->op_type) & ~FI_RMA, *flags,
                            call);
    case FI_OP_ATOMIC:
        *flags = work->op.atomic->flags;
        request = (struct atomic_request){FORM_PLAIN, .msg = &work->op.atomic->msg};
        break;
    case FI_OP_FETCH_ATOMIC:
        *flags = fetch->flags;
        request = (struct atomic_request){FORM_FETCH, &fetch->msg, .results = fetch->fetch};
        break;
    case FI_OP_COMPARE_ATOMIC:
        *flags = compare->flags;
        request =
            (struct atomic_request){FORM_COMPARE, &compare->msg, compare->fetch, compare->compare};
        break;
    default:
        return describe_message(ep, work, flags, call);
    }
    return describe_atomic(ep, &request, *flags, call);
}

static int arm_work(struct deferred *deferred, const struct fi_deferred_work *work,
                    struct fid_cntr *result)
{
    deferred->work = work;
    if (result) {
        deferred->result = cntr_of(result);
        deferred->result->bindings++;
    }
    return deferred_arm(deferred, cntr_of(work->triggering_cntr), work->threshold);
}

static int queue_transfer(struct domain *domain, const struct fi_deferred_work *work)
{
    struct fid_ep *fid = work->op.msg->ep; /* each kind starts with it */
    struct call call;
    uint64_t flags;
    int error = work->completion_cntr ? cntr_check(work->completion_cntr, domain) : 0;
    if (!error)
        error = check_ep(fid, domain, caps_needed(work->op_type));
    if (!error)
        error = describe_work(ep_of(fid), work, &flags, &call);
    if (error)
        return error;
    struct deferred *deferred = deferred_new(ep_of(fid), &call, flags);
    if (!deferred)
        return -FI_ENOMEM;
    deferred->reports_success = flags & FI_COMPLETION;
    deferred->takes_many = call.op->flags & OP_MULTI;
    deferred->report = call.op->complete;
    call.op->complete = on_work_done;
    fabric_op_of(call.op)->deferred = deferred;
    return arm_work(deferred, work, work->completion_cntr);
}

static int queue_change(struct domain *domain, const struct fi_deferred_work *work)
{
    int error = work->completion_cntr ? -FI_EINVAL : cntr_check(work->op.cntr->cntr, domain);
    if (error)
        return error;
    struct deferred *deferred = calloc(1, sizeof *deferred);
    if (!deferred)
        return -FI_ENOMEM;
    deferred->sets = work->op_type == FI_OP_CNTR_SET;
    deferred->value = work->op.cntr->value;
    return arm_work(deferred, work, work->op.cntr->cntr);
}

static int queue_work(struct domain *domain, const struct fi_deferred_work *work)
{
    if (work && (unsigned)work->op_type > FI_OP_CNTR_ADD)
        return -FI_ENOSYS;
    int error = work && work->op.msg ? cntr_check(work->triggering_cntr, domain) : -FI_EINVAL;
    if (error)
        return error;
    bool is_change = work->op_type == FI_OP_CNTR_SET || work->op_type == FI_OP_CNTR_ADD;
    return is_change ? queue_change(domain, work) : queue_transfer(domain, work);
}

/* ---- Taking back ---- */

static bool is_named(const struct deferred *deferred, const void *work)
{
    return deferred->work == work;
}

/* libfabric does not say how a flush names its counter: take it, or work that waits on it. */
static bool is_flushed(const struct deferred *deferred, const void *argument)
{
    const struct fi_deferred_work *like = argument;
    const struct fid_cntr *condition = &deferred->condition->fid;
    return deferred->work &&
           (!argument || argument == condition || like->triggering_cntr == condition);
}

_Static_assert(sizeof(struct cntr) >= sizeof(struct fi_deferred_work), "is_flushed() reads either");

static int control(struct domain *domain, int command, const void *argument)
{
    switch (command) {
    case FI_QUEUE_WORK:
        return queue_work(domain, argument);
    case FI_CANCEL_WORK:
        if (!argument)
            return -FI_EINVAL;
        return deferred_drop_if(domain, is_named, argument) ? 0 : -FI_ENOENT;
    case FI_FLUSH_WORK:
        deferred_drop_if(domain, is_flushed, argument);
        return 0;
    default:
        return -FI_ENOSYS;
    }
}

int work_queue_control(struct fid *fid, int command, void *argument)
{
    struct domain *domain = CONTAINER_OF(fid, struct domain, fid.fid);
    worker_lock(domain->worker);
    int error = control(domain, command, argument);
    worker_unlock(domain->worker);
    return error;
}
