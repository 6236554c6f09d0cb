#include "engine/flow.h"

#include "base/copy.h"
#include "engine/endpoint.h"

bool push_rest(struct peer *peer, struct op *op)
{
    struct frame more = {.type = FRAME_MORE};
    while (op->offset < op->buffer.size)
        if (!channel_send_part(peer->channel, more, "", &op->buffer, &op->offset, op->buffer.size))
            return false;
    if (op->wants_answer)
        peer_await_answer(peer, op);
    else
        op_complete(op, 0);
    return true;
}

static void store(const struct buffer *buffer, size_t at, struct iovec part)
{
    size_t size = at < buffer->size ? min_u64(part.iov_len, buffer->size - at) : 0;
    if (buffer->count == 1 && size > 0)
        copy_vector((char *)buffer->pieces[0].iov_base + at, part.iov_base, size);
    else
        buffer_write(buffer, at, part.iov_base, size);
}

bool assembly_continue(struct peer *peer, struct iovec part)
{
    struct assembly *assembly = &peer->assembly;
    struct op *op = assembly->op;
    if (part.iov_len == 0 || part.iov_len > assembly->size - assembly->at)
        return false;
    if (op)
        store(&op->buffer, assembly->at, part);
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
