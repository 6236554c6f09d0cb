/* A collective's messages. They share one tag, so those between two ranks match in order. */
#include "coll/collective.h"
#include "coll/place.h"

#include <errno.h>

struct transfer {
    struct op op;
    struct packer packer;
    struct location place;
    int rank;
};

_Static_assert(sizeof(struct transfer) <= OP_ROOM, "it wraps an operation");

static struct location place_in(struct packer *packer, size_t offset)
{
    struct location place = CONTAINER_OF(packer, struct transfer, packer)->place;
    place.at += offset;
    return place;
}

static void pack(struct packer *packer, size_t offset, void *bytes, size_t size)
{
    place_read(place_in(packer, offset), bytes, size);
}

static void unpack(struct packer *packer, size_t offset, void *bytes, size_t size)
{
    place_write(place_in(packer, offset), bytes, size);
}

static void on_ended(struct op *op);

/* Those who have got the result of the vote on a board go by it, so its sender must too. */
static bool is_verdict(const struct op *op)
{
    const struct collective *collective = op->context;
    return op->complete == on_ended && collective->sequence->attachment == VOTING &&
           collective->sequence->queue.next == &collective->link;
}

static void on_ended(struct op *op)
{
    struct collective *collective = op->context;
    if (unlikely(op->error) && !is_verdict(op))
        collective_fail(collective, op->error);
    op_free(op);
    bool is_enough = --collective->pending == 0 || collective->take == ANSWERED;
    if (is_enough && collective->obstacle == MESSAGES)
        task_schedule(collective->group->coll->config.worker, &collective->task);
}

static void on_received(struct op *op)
{
    if (likely(!op->error) || op->error == EMSGSIZE)
        check_label(op->context, (union label){.word = op->data}, ((struct transfer *)op)->rank);
    on_ended(op);
}

static void on_taken(struct op *op)
{
    ((struct collective *)op->context)->take = ANSWERED;
    on_received(op);
}

static struct op *transfer_new(struct collective *collective, int rank, struct block block,
                               uint32_t flags, op_callback *complete)
{
    struct op *op = op_new(collective->group->coll->config.endpoint, flags);
    if (unlikely(!op)) {
        collective_fail(collective, ENOMEM);
        return NULL;
    }
    struct transfer *transfer = (struct transfer *)op;
    transfer->rank = rank;
    if (unlikely(block.place.typemap)) {
        transfer->place = block.place;
        transfer->packer.copy = complete == on_ended ? pack : unpack;
        buffer_set_generic(&op->buffer, &transfer->packer, block.size);
    } else {
        buffer_set(&op->buffer, address_of(block), block.size);
    }
    op->remote = collective->group->members[rank].remote;
    op->match.entry.tag = collective->tag;
    op->match.ignore = 0;
    op->context = collective;
    op->complete = complete;
    collective->pending++;
    return op;
}

/* After an error it still sends, but only the news. */
void message_send(struct collective *collective, int rank, struct block block)
{
    _Static_assert((int)SHORT_MAX <= (int)INJECT_MAX, "the engine can copy a short message");
    if (unlikely(collective->error))
        block = block_at("", 0);
    block.size = min_u64(block.size, collective->shortened);
    uint32_t flags = OP_DATA | (block.size <= SHORT_MAX ? OP_COPY : 0);
    struct op *op = transfer_new(collective, rank, block, flags, on_ended);
    if (likely(op)) {
        op->data = label_of(collective).word;
        send_start(op);
    }
}

void message_receive(struct collective *collective, int rank, struct block block, bool is_take)
{
    struct op *op = transfer_new(collective, rank, block, 0, is_take ? on_taken : on_received);
    if (is_take)
        collective->take = op ? ASKED : ANSWERED;
    if (likely(op))
        recv_start(op);
}
