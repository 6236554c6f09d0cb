#include "engine/payload.h"

#include "engine/endpoint.h"

bool eager_send_rest(struct peer *peer, struct op *op)
{
    struct frame more = {.type = FRAME_MORE};
    while (op->request.sent < op->buffer.size)
        if (!channel_send_part(peer->channel, more, "", &op->buffer, &op->request.sent,
                               op->buffer.size))
            return false;
    if (op->request.wants_answer)
        peer_await_answer(peer, op);
    else
        op_complete(op, 0);
    return true;
}

bool assembly_continue(struct peer *peer, struct iovec part)
{
    struct assembly *assembly = &peer->assembly;
    struct op *op = assembly->op;
    if (part.iov_len == 0 || part.iov_len > assembly->size - assembly->at)
        return false;
    if (op && assembly->at < op->buffer.size)
        buffer_write(&op->buffer, assembly->at, part.iov_base,
                     min_u64(part.iov_len, op->buffer.size - assembly->at));
    if ((assembly->at += part.iov_len) < assembly->size)
        return true;
    assembly->op = NULL;
    if (assembly->confirm)
        peer_confirm(peer, assembly->error);
    if (op)
        op_complete(op, op->error);
    return true;
}

bool assembly_start(struct peer *peer, struct assembly assembly, struct iovec part)
{
    peer->assembly = assembly;
    return assembly_continue(peer, part);
}
