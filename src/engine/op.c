#include "engine/endpoint.h"

ALWAYS_INLINE void op_init(struct op *op, struct endpoint *endpoint, uint32_t flags)
{
    op->endpoint = endpoint;
    op->flags = flags;
    op->error = 0;
}

ALWAYS_INLINE struct op *op_new(struct endpoint *endpoint, uint32_t flags)
{
    worker_assert_locked(endpoint->worker);
    struct op *op = pool_get(&endpoint->worker->ops);
    if (likely(op))
        op_init(op, endpoint, flags);
    return op;
}

void op_free(struct op *op)
{
    pool_put(op);
}

void op_clean_up(struct op *op, int error)
{
    op->error = error;
    if (error && op->endpoint && !(op->flags & OP_IS_INTERNAL)) {
        op->endpoint->saw_error = true;
        worker_await_launcher(op->endpoint->worker, error);
    }
    if (op->flags & OP_IS_COUNTED)
        peer_uncount_long(op->remote.peer, op);
    if (op->flags & OP_OWNS_FRAME)
        free(op->request.frame);
    if (op->flags & OP_OWNS_BUFFER) {
        free(op->buffer.pieces[0].iov_base);
        op->buffer.pieces[0].iov_base = NULL;
    }
    op->flags &= ~(uint32_t)OP_NEEDS_CLEAN_UP;
}

bool op_copy_buffer(struct op *op)
{
    size_t size = op->buffer.size;
    if (op->flags & OP_OWNS_BUFFER)
        return true;
    void *copy = malloc(max_u64(size, 1));
    if (!copy)
        return false;
    buffer_read(&op->buffer, 0, copy, size);
    buffer_set(&op->buffer, copy, size);
    op->flags |= OP_OWNS_BUFFER;
    return true;
}

struct op *op_orphan(struct op *op, struct worker *worker)
{
    struct op *orphan = pool_get(&worker->ops);
    if (!orphan)
        return NULL;
    *orphan = *op;
    orphan->endpoint = NULL;
    orphan->complete = op_free;
    orphan->flags &= ~(uint32_t)(OP_OWNS_BUFFER | OP_IS_COUNTED);
    op->flags &= ~(uint32_t)OP_OWNS_FRAME;
    return orphan;
}
