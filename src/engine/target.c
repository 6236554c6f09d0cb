#include "engine/target.h"

#include "base/barrier.h"
#include "base/copy.h"
#include "engine/claim.h"
#include "engine/endpoint.h"
#include "engine/layout.h"
#include "engine/payload.h"

#include <errno.h>

/* ---- Regions ---- */

int region_add(struct worker *worker, struct region *region)
{
    worker_assert_locked(worker);
    region->holds = 0;
    list_init(&region->waiting_claims);
    if (map_get(&worker->regions, region->key))
        return -EEXIST;
    return map_put(&worker->regions, region->key, region);
}

static void withdraw_region(struct peer *peer, void *region)
{
    payloads_withdraw(peer, region, ENOKEY);
    claim_forget(peer, region);
}

void region_remove(struct worker *worker, struct region *region)
{
    worker_assert_locked(worker);
    map_remove(&worker->regions, region->key);
    if (worker->last_region == region)
        worker->last_region = NULL;
    if (region->holds == 0)
        return;
    list_for_each (link, &worker->identities)
        identity_visit_peers(CONTAINER_OF(link, struct identity, link), withdraw_region, region);
}

/* Where an access is allowed to go. */
struct grant {
    struct endpoint *endpoint;
    struct region *region;
    size_t offset;
};

static ALWAYS_INLINE int check(const struct peer *peer, uint8_t flags,
                               const struct wire_access *access, uint64_t size, unsigned rights,
                               struct grant *grant)
{
    struct worker *worker = peer->worker;
    struct region *region = worker->last_region;
    if (unlikely(!region || region->key != access->key))
        region = worker->last_region = map_get(&worker->regions, access->key);
    grant->endpoint = endpoint_find(peer, access->to);
    grant->region = region;
    if (unlikely(!grant->endpoint))
        return ENOTCONN;
    if (unlikely(!region))
        return ENOKEY;
    if (unlikely(rights & ~(region->rights & grant->endpoint->rights)))
        return worker->exiting ? ENOTCONN : EACCES;
    if (unlikely(peer->refusing_claims > 0) && claim_refuses(peer, access->key))
        return EAGAIN;
    grant->offset = access->address - region->base;
    bool is_inside = unlikely(flags & FLAG_SCATTERED)
                         ? layout_fits(peer->layout, region, access->address, access->data, size)
                         : region_contains(region, access->address, size);
    return likely(is_inside) ? 0 : ERANGE;
}

/* In a region of one piece. */
static ALWAYS_INLINE struct site site_of(const struct peer *peer, uint8_t flags,
                                         const struct wire_access *access,
                                         const struct grant *grant)
{
    uintptr_t base = (uintptr_t)grant->region->memory.pieces[0].iov_base + grant->offset;
    return unlikely(flags & FLAG_SCATTERED) ? (struct site){base, peer->layout->nodes, access->data}
                                            : (struct site){.base = base};
}

static ALWAYS_INLINE void answer(struct peer *peer, uint8_t flags, int error)
{
    if (flags & FLAG_CONFIRM)
        peer_confirm(peer, error);
    else if (unlikely(error ==
                      ECONNRESET)) /* no mistake of its own, and it must not go unnoticed */
        peer_lose_later(peer, error);
    else if (unlikely(error) && error != EAGAIN) /* its lock request tells of that */
        log_error("refused a peer's write or atomic, which asked for no answer: %s",
                  error_text(error));
}

static NOINLINE void report(struct endpoint *endpoint, struct access_event *event)
{
    struct peer *peer = event->initiator.peer;
    event->source = id_source(peer->id, event->initiator.endpoint);
    if (!endpoint->hooks.accessed(endpoint->owner, event))
        peer_lose_later(peer, ENOMEM);
}

static struct access_event event_of(struct peer *peer, uint8_t flags, struct wire_access access,
                                    struct region *region, size_t size, unsigned rights)
{
    return (struct access_event){.region = region,
                                 .initiator = {peer, access.from},
                                 .size = size,
                                 .data = access.data,
                                 .has_data = flags & FLAG_DATA,
                                 .fetches = rights & ACCESS_READ,
                                 .changes = rights & ACCESS_WRITE};
}

/* ---- Accesses that outlast their frame ---- */

static void on_moved(struct op *op)
{
    struct region *region = op->target.region;
    region->holds--;
    if (!op->error && op->endpoint->hooks.accessed) {
        struct wire_access access = {.from = op->remote.endpoint, .data = op->data};
        struct access_event event = event_of(op->remote.peer, op->flags & OP_DATA, access, region,
                                             op->buffer.size, op->target.right);
        report(op->endpoint, &event);
    }
    layout_release(op->target.layout);
    op_free(op);
}

static void copy_scattered(struct packer *packer, size_t offset, void *bytes, size_t size)
{
    struct op *op = CONTAINER_OF(packer, struct op, target.packer);
    const struct typemap_node *nodes = op->target.layout->nodes;
    if (op->target.right == ACCESS_READ)
        typemap_pack(nodes, op->target.base, op->target.offset + offset, bytes, size);
    else
        typemap_unpack(nodes, op->target.base, op->target.offset + offset, bytes, size);
}

static void describe_scattered_target(struct op *op, struct layout *layout, struct site site)
{
    layout->references++;
    op->target.layout = layout;
    op->target.base = site.base;
    op->target.offset = site.offset;
    op->target.packer.copy = copy_scattered;
    buffer_set_generic(&op->buffer, &op->target.packer, op->buffer.size);
}

/* Makes an operation whose buffer is the granted part of the region, and which holds that. */
static int begin(struct peer *peer, uint8_t flags, struct wire_span span, enum access_right right,
                 struct op **begun)
{
    struct grant grant;
    int error = check(peer, flags, &span.access, span.size, right, &grant);
    struct op *op = *begun = error ? NULL : op_new(grant.endpoint, flags & FLAG_DATA);
    if (!op)
        return error ? error : ENOMEM;
    op->buffer.size = span.size;
    op->target.layout = NULL;
    if (flags & FLAG_SCATTERED)
        describe_scattered_target(op, peer->layout, site_of(peer, flags, &span.access, &grant));
    else
        op->buffer.count =
            buffer_slice(&grant.region->memory, grant.offset, span.size, op->buffer.pieces);
    op->remote = (struct remote){peer, span.access.from};
    op->data = span.access.data;
    op->target.region = grant.region;
    op->target.right = right;
    op->complete = on_moved;
    op->flags |= OP_IS_INTERNAL | OP_IS_TARGET;
    grant.region->holds++;
    return 0;
}

/* ---- Writes ---- */

/* The application may be polling this memory. */
static ALWAYS_INLINE void store(const struct buffer *memory, size_t offset, struct iovec bytes)
{
    uintptr_t to = (uintptr_t)memory->pieces[0].iov_base + offset;
    atomic_thread_fence(memory_order_release); /* earlier writes show first */
    if (unlikely(memory->count != 1 || !copy_word((void *)to, bytes.iov_base, bytes.iov_len)))
        buffer_write(memory, offset, bytes.iov_base, bytes.iov_len);
}

ALWAYS_INLINE void target_write(struct peer *peer, uint8_t flags, struct wire_access access,
                                struct iovec bytes)
{
    struct grant grant;
    int error = check(peer, flags, &access, bytes.iov_len, ACCESS_WRITE, &grant);
    if (likely(!error && !(flags & FLAG_SCATTERED))) {
        store(&grant.region->memory, grant.offset, bytes);
    } else if (!error && bytes.iov_len > 0) {
        struct site site = site_of(peer, flags, &access, &grant);
        typemap_unpack(site.nodes, site.base, site.offset, bytes.iov_base, bytes.iov_len);
    }
    if (!error && grant.endpoint->hooks.accessed) {
        struct access_event event =
            event_of(peer, flags, access, grant.region, bytes.iov_len, ACCESS_WRITE);
        report(grant.endpoint, &event);
    }
    peer->confirmation_waits = peer->writes_back && peer->confirmations_owed == 0;
    peer->writes_back = false;
    answer(peer, flags, error);
}

bool target_write_first(struct peer *peer, uint8_t flags, struct wire_span span, struct iovec part)
{
    if (peer->assembly.at < peer->assembly.size || span.size > EAGER_MAX)
        return false;
    struct assembly assembly = {.size = span.size, .confirm = flags & FLAG_CONFIRM};
    assembly.error = begin(peer, flags, span, ACCESS_WRITE, &assembly.op);
    if (!assembly.confirm && assembly.error == ENOMEM)
        peer_lose_later(peer, ENOMEM);
    else if (!assembly.confirm)
        answer(peer, flags, assembly.error);
    return assembly_start(peer, assembly, part);
}

void target_write_rts(struct peer *peer, uint8_t flags, struct wire_write_rts header)
{
    struct op *op;
    int error =
        begin(peer, flags, (struct wire_span){header.access, header.rts.size}, ACCESS_WRITE, &op);
    if (error)
        rendezvous_decline(peer, header.rts.id, error);
    else
        rendezvous_accept(peer, op, header.rts);
}

/* ---- Reads ---- */

static NOINLINE void send_scattered_result(struct peer *peer, const struct buffer *result)
{
    char part[PAYLOAD_ASSURED];
    for (size_t at = 0; at < result->size; at += sizeof part) {
        uint32_t size = (uint32_t)min_u64(result->size - at, sizeof part);
        buffer_read(result, at, part, size);
        peer_answer(peer, (struct frame){.size = size, .type = FRAME_RESULT}, part);
    }
}

static void send_result(struct peer *peer, const struct buffer *result)
{
    if (buffer_is_generic(result)) {
        send_scattered_result(peer, result);
        return;
    }
    for (size_t i = 0; i < result->count; i++) {
        const struct iovec *piece = &result->pieces[i];
        for (size_t at = 0; at < piece->iov_len; at += PAYLOAD_ASSURED) {
            uint32_t size = (uint32_t)min_u64(piece->iov_len - at, PAYLOAD_ASSURED);
            peer_answer(peer, (struct frame){.size = size, .type = FRAME_RESULT},
                        (const char *)piece->iov_base + at);
        }
    }
}

void target_read(struct peer *peer, uint8_t flags, struct wire_span span)
{
    struct op *op;
    struct wire_rts rts;
    int error = begin(peer, flags & FLAG_SCATTERED, span, ACCESS_READ, &op);
    if (error) {
        peer_confirm(peer, error);
    } else if (span.size <= ORDERED_ACCESS_MAX) {
        if (span.size == 0)
            peer_confirm(peer, 0);
        send_result(peer, &op->buffer);
        op_complete(op, 0);
    } else if (rendezvous_start(peer, op, &rts)) {
        peer_answer(peer, (struct frame){.size = sizeof rts, .type = FRAME_RESULT_RTS}, &rts);
    } else {
        peer_confirm(peer, ENOMEM);
    }
}

/* ---- Atomics ---- */

/* An element that straddles two pieces cannot be changed atomically. */
static COLD int apply_in_pieces(const struct grant *grant, struct wire_atomic atomic,
                                const char *operands, char *old_values)
{
    size_t element = atomic_type_size(atomic.type);
    size_t size = element * atomic.count;
    struct iovec pieces[BUFFER_PIECES];
    size_t count = buffer_slice(&grant->region->memory, grant->offset, size, pieces);
    for (size_t i = 0; i < count; i++)
        if (pieces[i].iov_len % element != 0)
            return ERANGE;
    for (size_t i = 0, at = 0; i < count; at += pieces[i++].iov_len) {
        struct atomic_arrays arrays = {pieces[i].iov_base, operands + at, operands + size + at,
                                       old_values ? old_values + at : NULL};
        atomic_apply(atomic.op, atomic.type, pieces[i].iov_len / element, arrays);
    }
    return 0;
}

static int apply(const struct grant *grant, struct site site, struct wire_atomic atomic,
                 const char *operands, char *old_values)
{
    const struct region *region = grant->region;
    if (unlikely(region->memory.count != 1))
        return apply_in_pieces(grant, atomic, operands, old_values);
    struct atomic_arrays arrays = {(void *)site.base, operands,
                                   operands + atomic_type_size(atomic.type) * atomic.count,
                                   old_values};
    if (region->guard && atomic.count > 0)
        return guard_apply(region->guard, site, atomic.op, atomic.type, atomic.count, arrays);
    if (unlikely(site.nodes))
        return EOPNOTSUPP;
    atomic_apply(atomic.op, atomic.type, atomic.count, arrays);
    return 0;
}

bool target_atomic(struct peer *peer, uint8_t flags, struct wire_atomic atomic,
                   struct iovec operands)
{
    if (!atomic_is_valid(atomic.op, atomic.type))
        return false;
    size_t size = atomic_type_size(atomic.type) * atomic.count;
    if (size > ATOMIC_BYTES_MAX || (atomic.fetches && size == 0) ||
        operands.iov_len !=
            size * ((size_t)atomic_has_operand(atomic.op) + atomic_compares(atomic.op)))
        return false;

    char old_values[ATOMIC_BYTES_MAX];
    struct grant grant;
    unsigned rights =
        (atomic.fetches ? ACCESS_READ : 0) | (atomic.op != ATOMIC_READ ? ACCESS_WRITE : 0);
    int error = check(peer, flags, &atomic.access, size, rights, &grant);
    if (likely(!error))
        error = apply(&grant, site_of(peer, flags, &atomic.access, &grant), atomic,
                      operands.iov_base, atomic.fetches ? old_values : NULL);
    if (!error && atomic.fetches)
        peer_answer(peer, (struct frame){.size = (uint32_t)size, .type = FRAME_RESULT}, old_values);
    else
        answer(peer, flags, error);
    if (!error && grant.endpoint->hooks.accessed) {
        struct access_event event =
            event_of(peer, flags, atomic.access, grant.region, size, rights);
        event.is_atomic = true;
        report(grant.endpoint, &event);
    }
    return true;
}
