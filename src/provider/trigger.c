#include "provider/trigger.h"

#include "provider/call.h"

#include <rdma/fi_trigger.h>
#include <stdlib.h>

/* A call, or a change to a counter, that waits for a threshold. */
struct deferred {
    struct trigger trigger;
    struct list link; /* in the domain, until it fires */
    struct cntr *condition;
    struct call call;
    struct ep *ep; /* null for a change to a counter */

    /* For the deferred work queue only. */
    const struct fi_deferred_work *work; /* its name: the application may have reused it */
    struct cntr *result;                 /* counts the completion, or is the one to change */
    op_callback *report;                 /* tells the endpoint */
    bool reports_success, takes_many, sets;
    uint64_t value;

    char injected[]; /* what FI_INJECT lets the application reuse at once */
};

/* ---- Waiting and firing ---- */

static void deferred_free(struct deferred *deferred)
{
    if (deferred->result)
        deferred->result->bindings--;
    free(deferred);
}

static void stop_waiting(struct deferred *deferred)
{
    list_remove(&deferred->link);
    deferred->condition->bindings--;
}

static void withdraw(struct deferred *deferred)
{
    trigger_cancel(&deferred->trigger);
    stop_waiting(deferred);
}

static void discard(struct deferred *deferred)
{
    if (deferred->ep)
        op_free(deferred->call.op);
    deferred_free(deferred);
}

static void fail(struct op *op, int error)
{
    op->error = error;
    op->length = 0;
    op->complete(op);
}

/* The address is looked up afresh, since it may have been removed in the meantime. */
static void start(const struct call *call, struct ep *ep)
{
    int error = 0;
    if (call->peer != FI_ADDR_UNSPEC)
        error = av_view_get(&ep->view, call->peer, &call->op->remote);
    if (error)
        fail(call->op, -error);
    else
        call_start(call, call->op->front_flags);
}

static void fire(struct trigger *trigger)
{
    struct deferred *deferred = CONTAINER_OF(trigger, struct deferred, trigger);
    bool ends_with_its_operation = deferred->work && deferred->ep;
    stop_waiting(deferred);
    if (deferred->ep)
        start(&deferred->call, deferred->ep);
    else if (deferred->sets)
        cntr_set(deferred->result, deferred->value, deferred->result->counter.failures);
    else
        cntr_add(deferred->result, deferred->value, 0);
    if (!ends_with_its_operation)
        deferred_free(deferred);
}

static int check_cntr(struct fid_cntr *fid, const struct domain *domain)
{
    if (!fid || fid->fid.fclass != FI_CLASS_CNTR)
        return -FI_EINVAL;
    return cntr_of(fid)->domain == domain ? 0 : -FI_EDOMAIN;
}

/* Takes over `deferred`, also on failure. */
static int arm(struct deferred *deferred, struct cntr *condition, uint64_t threshold)
{
    deferred->trigger.threshold = threshold;
    deferred->trigger.counts_failures = deferred->work != NULL;
    deferred->trigger.fire = fire;
    int error = trigger_arm(&deferred->trigger, &condition->counter);
    if (error) {
        discard(deferred);
        return error;
    }
    deferred->condition = condition;
    condition->bindings++;
    list_append(&condition->domain->deferred, &deferred->link);
    worker_run_triggers(condition->domain->worker);
    return 0;
}

static char *keep_copy(struct buffer *buffer, char *copy)
{
    if (buffer->size > 0) {
        buffer_read(buffer, 0, copy, buffer->size);
        buffer_set(buffer, copy, buffer->size);
    }
    return copy + buffer->size;
}

/* Frees the operation if memory has run out. */
static struct deferred *deferred_new(struct ep *ep, const struct call *call, uint64_t flags)
{
    bool copies_operands = flags & FI_INJECT && call->op->front_flags & FI_ATOMIC;
    bool copies_buffer = call->op->flags & OP_COPY;
    size_t size = copies_buffer ? call->op->buffer.size : 0;
    if (copies_operands)
        size = call->atomic.operands.size + call->atomic.compares.size;
    struct deferred *deferred = calloc(1, sizeof *deferred + size);
    if (!deferred) {
        op_free(call->op);
        return NULL;
    }
    deferred->call = *call;
    deferred->ep = ep;
    if (copies_operands) {
        char *rest = keep_copy(&deferred->call.atomic.operands, deferred->injected);
        keep_copy(&deferred->call.atomic.compares, rest);
    } else if (copies_buffer) {
        keep_copy(&call->op->buffer, deferred->injected);
    }
    return deferred;
}

/* ---- Triggered operations ---- */

static int check_condition(const struct ep *ep, const struct fi_triggered_context *context)
{
    if (!(ep->caps & FI_TRIGGER))
        return -FI_EOPNOTSUPP;
    if (!context)
        return -FI_EINVAL;
    if (context->event_type != FI_TRIGGER_THRESHOLD)
        return -FI_ENOSYS;
    return check_cntr(context->trigger.threshold.cntr, ep->domain);
}

COLD int call_trigger(struct ep *ep, const struct call *call, uint64_t flags)
{
    const struct fi_triggered_context *context = call->op->context;
    int error = check_condition(ep, context);
    if (error) {
        op_free(call->op);
        return error;
    }
    struct deferred *deferred = deferred_new(ep, call, flags);
    const struct fi_trigger_threshold *condition = &context->trigger.threshold;
    return deferred ? arm(deferred, cntr_of(condition->cntr), condition->threshold) : -FI_ENOMEM;
}

COLD int message_trigger(struct ep *ep, struct op *op, fi_addr_t peer)
{
    return call_trigger(ep, &(struct call){.op = op, .peer = peer}, 0);
}

bool deferred_cancel(struct ep *ep, const void *context)
{
    list_for_each (at, &ep->domain->deferred) {
        struct deferred *deferred = CONTAINER_OF(at, struct deferred, link);
        if (deferred->ep == ep && !deferred->work && deferred->call.op->context == context) {
            withdraw(deferred);
            fail(deferred->call.op, ECANCELED);
            deferred_free(deferred);
            return true;
        }
    }
    return false;
}

typedef bool deferred_test(const struct deferred *deferred, const void *subject);

/* Forgets those that pass the test, without a completion. False if there were none. */
static bool drop_if(struct domain *domain, deferred_test *test, const void *subject)
{
    bool found = false;
    list_for_each_safe (at, &domain->deferred) {
        struct deferred *deferred = CONTAINER_OF(at, struct deferred, link);
        if (test(deferred, subject)) {
            withdraw(deferred);
            discard(deferred);
            found = true;
        }
    }
    return found;
}

static bool uses_ep(const struct deferred *deferred, const void *ep)
{
    return deferred->ep == ep;
}

void deferred_drop(struct ep *ep)
{
    drop_if(ep->domain, uses_ep, ep);
}

/* ---- The deferred work queue ---- */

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
    struct deferred *deferred = op->owner;
    bool is_release = op->flags & OP_MULTI;
    bool reports = deferred->reports_success || (op->error && !deferred->result);
    if ((!is_release || op->error) &&
        !(reports && is_counted_by(deferred->ep, op, deferred->result)))
        cntr_count(deferred->result, op->error);
    op->owner = deferred->ep;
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
    return arm(deferred, cntr_of(work->triggering_cntr), work->threshold);
}

static int queue_transfer(struct domain *domain, const struct fi_deferred_work *work)
{
    struct fid_ep *fid = work->op.msg->ep; /* each kind starts with it */
    struct call call;
    uint64_t flags;
    int error = work->completion_cntr ? check_cntr(work->completion_cntr, domain) : 0;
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
    call.op->owner = deferred;
    return arm_work(deferred, work, work->completion_cntr);
}

static int queue_change(struct domain *domain, const struct fi_deferred_work *work)
{
    int error = work->completion_cntr ? -FI_EINVAL : check_cntr(work->op.cntr->cntr, domain);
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
    int error = work && work->op.msg ? check_cntr(work->triggering_cntr, domain) : -FI_EINVAL;
    if (error)
        return error;
    bool is_change = work->op_type == FI_OP_CNTR_SET || work->op_type == FI_OP_CNTR_ADD;
    return is_change ? queue_change(domain, work) : queue_transfer(domain, work);
}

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
        return drop_if(domain, is_named, argument) ? 0 : -FI_ENOENT;
    case FI_FLUSH_WORK:
        drop_if(domain, is_flushed, argument);
        return 0;
    default:
        return -FI_ENOSYS;
    }
}

int deferred_control(struct fid *fid, int command, void *argument)
{
    struct domain *domain = CONTAINER_OF(fid, struct domain, fid.fid);
    worker_lock(domain->worker);
    int error = control(domain, command, argument);
    worker_unlock(domain->worker);
    return error;
}
