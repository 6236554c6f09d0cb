#include "engine/layout.h"

#include "engine/endpoint.h"
#include "engine/payload.h"

#include <errno.h>

/* ---- Sending one ---- */

static bool transmit_layout(struct peer *peer, struct op *op)
{
    struct wire_count size = {op->buffer.size};
    struct frame first = {.size = sizeof size, .type = FRAME_LAYOUT};
    return (op->request.sent > 0 || channel_send_part(peer->channel, first, &size, &op->buffer,
                                                      &op->request.sent, size.value)) &&
           eager_send_rest(peer, op);
}

/* Without it, the accesses that follow would use the layout before. */
static void on_layout_sent(struct op *op)
{
    if (op->error == ENOMEM)
        peer_lose_later(op->remote.peer, ENOMEM);
    op_free(op);
}

uint64_t layout_send(struct endpoint *endpoint, struct remote to, const struct typemap_node *nodes,
                     size_t count)
{
    struct op *op = op_new(endpoint, OP_COPY | OP_IS_INTERNAL);
    if (!op)
        return 0;
    op->endpoint = NULL; /* so that it stays queued if that closes */
    op->remote = to;
    op->complete = on_layout_sent;
    op->request = (struct op_request){.transmit = transmit_layout};
    buffer_set(&op->buffer, nodes, count * sizeof *nodes);
    peer_submit(to.peer, op);
    return ++to.peer->layouts_sent;
}

bool layout_is_current(struct remote to, uint64_t number)
{
    return number != 0 && number == to.peer->layouts_sent;
}

/* ---- Receiving one ---- */

void layout_release(struct layout *layout)
{
    if (layout && --layout->references == 0)
        free(layout);
}

static void on_layout_arrived(struct op *op)
{
    struct layout *layout = op->context;
    size_t count = op->buffer.size / sizeof *layout->nodes;
    layout->is_valid = !op->error && typemap_check(layout->nodes, count, &layout->bounds);
    op_free(op);
}

bool layout_on_first(struct peer *peer, uint64_t size, struct iovec part)
{
    if (peer->assembly.at < peer->assembly.size ||
        size > LAYOUT_NODES_MAX * sizeof(struct typemap_node))
        return false;
    layout_release(peer->layout);
    struct layout *layout = peer->layout = malloc(sizeof *layout + size);
    if (layout)
        *layout = (struct layout){.references = 1};
    struct op *op = layout ? pool_get(&peer->worker->ops) : NULL;
    if (!op) {
        peer_lose_later(peer, ENOMEM);
        return true;
    }
    op_init(op, NULL, OP_IS_INTERNAL);
    op->context = layout;
    op->complete = on_layout_arrived;
    buffer_set(&op->buffer, layout->nodes, size);
    return assembly_start(peer, (struct assembly){.op = op, .size = size}, part);
}

/* ---- Checking an access ---- */

static bool admits_run(const void *region, uint64_t address, uint64_t size)
{
    return region_contains(region, address, size);
}

/* The runs may lie in several parts of the region. They are walked once for all accesses. */
static bool fits_sparse(struct layout *layout, const struct region *region, uint64_t address)
{
    if (layout->admitted_version == region->version + 1 && layout->admitted_at.key == region->key &&
        layout->admitted_at.address == address)
        return true;
    if (!typemap_all(layout->nodes, address, admits_run, region))
        return false;
    layout->admitted_at = (struct place){region->key, address};
    layout->admitted_version = region->version + 1;
    return true;
}

bool layout_fits(struct layout *layout, const struct region *region, uint64_t address,
                 uint64_t offset, uint64_t size)
{
    if (!layout || !layout->is_valid || region->memory.count != 1 ||
        offset > typemap_size(layout->nodes) || size > typemap_size(layout->nodes) - offset)
        return false;
    uint64_t low = (uint64_t)layout->bounds.low, high = (uint64_t)layout->bounds.high;
    return region_contains(region, address + low, high - low) ||
           (region->admits && fits_sparse(layout, region, address));
}
