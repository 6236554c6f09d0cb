#include "provider/deferred.h"

#include <rdma/fi_trigger.h>
#include <stdlib.h>

/* ---- Waiting and firing ---- */

void deferred_free(struct deferred *deferred)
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

int deferred_arm(struct deferred *deferred, struct cntr *condition, uint64_t threshold)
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

struct deferred *deferred_new(struct ep *ep, const struct call *call, uint64_t flags)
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

bool deferred_drop_if(struct domain *domain, deferred_test *test, const void *subject)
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
    deferred_drop_if(ep->domain, uses_ep, ep);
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
    return cntr_check(context->trigger.threshold.cntr, ep->domain);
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
    return deferred ? deferred_arm(deferred, cntr_of(condition->cntr), condition->threshold)
                    : -FI_ENOMEM;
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
