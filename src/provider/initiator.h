/* What reads, writes and atomics have in common at the side that asks for them. */
#pragma once

#include "base/tuning.h"
#include "provider/call.h"
#include "provider/info.h"
#include "provider/refuse.h"

#define ACCESS_FLAGS \
    (TX_OP_FLAGS | FI_REMOTE_CQ_DATA | IGNORED_FLAGS | FI_RMA | FI_ATOMIC | FI_READ | FI_WRITE)

/* Marks the inject calls, which never make an entry for success. No caller can pass it. */
#define INJECT_CALL (1ULL << 63)

/* Nothing obliges a caller that only injects to poll, yet each inject waits for its answer. */
enum { INJECTS_PENDING_MAX = 16384 };

void on_accessed(struct op *op);
void on_injected(struct op *op);

/* Begins a description. `kind` is FI_RMA or FI_ATOMIC, with FI_READ or FI_WRITE. Every completion
 * level is met, since an access completes only once it has taken effect. */
static ALWAYS_INLINE int describe_access(struct ep *ep, const struct fi_msg_tagged *request,
                                         uint64_t kind, uint64_t flags, struct call *call)
{
    bool is_read = kind == (FI_RMA | FI_READ), is_write = kind == (FI_RMA | FI_WRITE);
    uint32_t op_flags = (flags & FI_FENCE ? OP_FENCE : 0) |
                        (flags & FI_INJECT && is_write ? OP_COPY : 0) |
                        (flags & FI_REMOTE_CQ_DATA && !is_read ? OP_DATA : 0) |
                        (ep->msg_order & ~FI_ORDER_SAS ? OP_ORDERED : 0) |
                        (ep->msg_order & (FI_ORDER_RAS | FI_ORDER_WAS) ? OP_AFTER_SENDS : 0);
    struct remote to;
    int error = av_view_get(&ep->view, request->addr, &to);
    if (likely(!error))
        error = ep_new_op(ep, request, op_flags, &call->op);
    if (unlikely(error))
        return error;
    uint64_t entry = flags & INJECT_CALL ? 0 : (flags | ep->tx.forced_flags) & FI_COMPLETION;
    call->op->remote = to;
    call->op->complete = flags & INJECT_CALL ? on_injected : on_accessed;
    call->op->front_flags = kind | entry;
    call->peer = request->addr;
    return 0;
}

/* Takes what describing a call returned, and releases the lock. */
static ALWAYS_INLINE ssize_t submit_access(struct ep *ep, int error, const struct call *call,
                                           uint64_t kind, uint64_t flags)
{
    if (likely(!error) && flags & INJECT_CALL) {
        if (unlikely(ep->injected_accesses >= INJECTS_PENDING_MAX)) {
            op_free(call->op);
            return push_back(ep->worker);
        }
        bool polls = ++ep->injected_accesses % tuning.ops_per_poll == 0;
        call_start(call, kind);
        if (unlikely(polls))
            worker_progress(ep->worker);
    } else if (likely(!error)) {
        if (unlikely(flags & FI_TRIGGER))
            error = call_trigger(ep, call, flags);
        else
            call_start(call, kind);
    }
    worker_unlock(ep->worker);
    return error;
}

/* `call`, unless the endpoint lacks one of the capabilities `needed` or has a refusal. */
static inline void *access_entry(const struct ep *ep, uint64_t needed, void *refusal, void *call)
{
    if (ep->enabled && (ep->caps & needed) != needed)
        return INCAPABLE;
    return refusal ? refusal : call;
}
