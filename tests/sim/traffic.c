/* Numbered messages and transfers of known bytes, and the checks on them. */
#include "process.h"

#include <inttypes.h>

enum { PATTERN_SHIFTS = 4093 };

static char pattern[TRANSFER_MAX + PATTERN_SHIFTS];

/* The start of every body. A request's id is its number. */
struct PACKED header {
    uint64_t id, size;
};

struct queued {
    struct list link;
    enum frame_type type;
    struct header header;
};

struct flow {
    struct transfer transfer;
    struct buffer buffer;
    struct list link;
    uint64_t id;
    char *memory; /* of a sink */
    bool is_open;
};

void traffic_init(void)
{
    random_fill(pattern, sizeof pattern);
}

static char *payload_of(uint64_t id)
{
    return pattern + id * 61 % PATTERN_SHIFTS;
}

/* ---- Buffer ownership: the mesh reaches a user's memory only through these ---- */

size_t __real_buffer_slice(const struct buffer *, size_t offset, size_t size, struct iovec *slice);
void __real_buffer_read(const struct buffer *, size_t offset, void *to, size_t size);
void __real_buffer_write(const struct buffer *, size_t offset, const void *from, size_t size);

static void check_access(const struct buffer *buffer, size_t offset, size_t size)
{
    const struct flow *flow = CONTAINER_OF(buffer, struct flow, buffer);
    require(flow->is_open, "the buffer of transfer %" PRIu64 " was touched after its return",
            flow->id);
    require(offset + size <= flow->transfer.size, "a buffer was overrun");
}

size_t __wrap_buffer_slice(const struct buffer *buffer, size_t offset, size_t size,
                           struct iovec *slice)
{
    check_access(buffer, offset, size);
    return __real_buffer_slice(buffer, offset, size, slice);
}

void __wrap_buffer_read(const struct buffer *buffer, size_t offset, void *to, size_t size)
{
    check_access(buffer, offset, size);
    __real_buffer_read(buffer, offset, to, size);
}

void __wrap_buffer_write(const struct buffer *buffer, size_t offset, const void *from, size_t size)
{
    check_access(buffer, offset, size);
    __real_buffer_write(buffer, offset, from, size);
}

/* ---- Flows ---- */

static struct flow *flow_new(struct peer *peer, struct header header, char *sink_memory)
{
    struct flow *flow = world_alloc(sizeof *flow);
    *flow =
        (struct flow){.transfer = {.id = header.id, .buffer = &flow->buffer, .size = header.size},
                      .id = header.id,
                      .memory = sink_memory,
                      .is_open = true};
    char *bytes = sink_memory ? sink_memory : payload_of(header.id);
    size_t cut = random_below(header.size);
    struct iovec pieces[] = {{bytes, header.size - cut}, {bytes + header.size - cut, cut}};
    buffer_set_pieces(&flow->buffer, pieces, cut > 0 ? 2 : 1);
    list_append(&peer->flows, &flow->link);
    return flow;
}

static void flow_forget(struct flow *flow)
{
    flow->is_open = false;
    flow->transfer = (struct transfer){.buffer = &flow->buffer};
    own_free(flow->memory);
    list_remove(&flow->link);
}

static void flow_close(struct peer *peer, struct flow *flow)
{
    const struct channel_ops *ops = peer->channel->ops;
    trace("closes %s %" PRIu64, flow->memory ? "sink" : "source", flow->id);
    (flow->memory ? ops->sink_close : ops->source_close)(peer->channel, &flow->transfer);
    flow_forget(flow);
}

static struct flow *flow_find(const struct peer *peer, uint64_t id, bool is_sink)
{
    list_for_each (link, &peer->flows) {
        struct flow *flow = CONTAINER_OF(link, struct flow, link);
        if (flow->id == id && (flow->memory != NULL) == is_sink)
            return flow;
    }
    return NULL;
}

/* ---- Sending ---- */

static void enqueue(struct peer *peer, struct list *queue, enum frame_type type,
                    struct header header)
{
    struct queued *queued = own_alloc(sizeof *queued);
    *queued = (struct queued){.type = type, .header = header};
    list_append(queue, &queued->link);
    peer_mark_busy(peer);
}

static bool try_send(struct peer *peer, const struct queued *queued, bool is_request)
{
    struct header header = queued->header;
    size_t payload = queued->type == FRAME_MESSAGE ? header.size : 0;
    struct frame frame = {.size = sizeof header + payload, .type = (uint8_t)queued->type};
    char *body = peer->state == PEER_OPEN ? session_reserve(peer->channel, frame.size) : NULL;
    if (!body)
        return false;
    if (is_request)
        header.id = ++peer->sent;
    if (queued->type == FRAME_OFFER)
        peer->channel->ops->source_open(peer->channel, &flow_new(peer, header, NULL)->transfer,
                                        &(struct transfer_hint){0});
    memcpy(body, &header, sizeof header);
    memcpy(body + sizeof header, payload_of(header.id), payload);
    session_commit(peer->channel, frame);
    return true;
}

static bool send_queue(struct peer *peer, struct list *queue)
{
    bool sent = false;
    list_for_each_safe (link, queue) {
        struct queued *queued = CONTAINER_OF(link, struct queued, link);
        if (!try_send(peer, queued, queue == &peer->requests))
            break;
        list_remove(link);
        own_free(queued);
        sent = true;
    }
    return sent;
}

bool traffic_send(struct peer *peer)
{
    bool sent = send_queue(peer, &peer->replies);
    return send_queue(peer, &peer->requests) || sent;
}

void traffic_request(struct peer *peer, enum frame_type type, size_t size)
{
    if (peer->state >= PEER_GONE)
        return;
    process_enter(peer->self);
    trace("%s %zu bytes to %s", type == FRAME_OFFER ? "offers" : "sends", size, peer->other->name);
    peer->in_use = true;
    enqueue(peer, &peer->requests, type, (struct header){.size = size});
    if (send_queue(peer, &peer->requests))
        session_push(peer->channel);
}

void traffic_reply(struct peer *peer, enum frame_type type, uint64_t id, size_t size)
{
    if (peer->state == PEER_ENDING)
        return;
    enqueue(peer, &peer->replies, type, (struct header){id, size});
    send_queue(peer, &peer->replies);
    session_urge(peer->channel);
}

void traffic_withdraw_one(struct peer *peer)
{
    if (list_empty(&peer->flows))
        return;
    struct flow *flow =
        CONTAINER_OF(one_in(2) ? peer->flows.next : peer->flows.prev, struct flow, link);
    enum frame_type verdict = flow->memory ? FRAME_FINISHED : FRAME_WITHDRAWN;
    flow_close(peer, flow);
    traffic_reply(peer, verdict, flow->id, 0);
}

static void clear(struct list *queue)
{
    list_for_each_safe (link, queue)
        own_free(CONTAINER_OF(link, struct queued, link));
    list_init(queue);
}

void traffic_end_session(struct peer *peer)
{
    while (!list_empty(&peer->flows))
        flow_close(peer, list_first(&peer->flows, struct flow, link));
    clear(&peer->replies);
    if (peer->state != PEER_IDLE)
        clear(&peer->requests);
}

/* ---- Receiving ---- */

/* Only a lost session may leave a gap, and only at its end. */
static void count_request(struct peer *peer, uint64_t number)
{
    bool may_skip = !peer->has_received && peer_is_excused(peer);
    require(number == peer->received + 1 || (may_skip && number > peer->received),
            "request %" PRIu64 " came after %" PRIu64, number, peer->received);
    peer->received = number;
    peer->has_received = true;
    peer->last_arrival = world.now;
}

static void on_offer(struct peer *peer, struct header header)
{
    struct flow *flow = flow_new(peer, header, own_alloc(header.size));
    struct transfer_hint hint = {0};
    bool is_open = peer->channel->ops->sink_open(peer->channel, &flow->transfer, &hint) == 0;
    if (!is_open)
        flow_forget(flow);
    traffic_reply(peer, is_open ? FRAME_ACCEPT : FRAME_FINISHED, header.id, header.size);
}

static void on_reply(struct peer *peer, enum frame_type type, uint64_t id)
{
    struct flow *flow = flow_find(peer, id, type == FRAME_WITHDRAWN);
    struct transfer_hint hint = {0};
    if (flow && type == FRAME_ACCEPT)
        require(peer->channel->ops->source_start(peer->channel, &flow->transfer, &hint) == 0,
                "transfer %" PRIu64 " was accepted twice", id);
    else if (flow)
        flow_close(peer, flow);
}

void traffic_on_frame(struct peer *peer, struct frame frame, const void *body)
{
    require(frame.size >= sizeof(struct header), "a frame is too short");
    struct header header = *(const struct header *)body;
    if (frame.type == FRAME_MESSAGE || frame.type == FRAME_OFFER)
        count_request(peer, header.id);
    if (frame.type == FRAME_MESSAGE)
        require(frame.size == sizeof header + header.size &&
                    !memcmp((const char *)body + sizeof header, payload_of(header.id), header.size),
                "message %" PRIu64 " is corrupt", header.id);
    else if (peer->state != PEER_ENDING && frame.type == FRAME_OFFER)
        on_offer(peer, header);
    else if (peer->state != PEER_ENDING)
        on_reply(peer, frame.type, header.id);
}

struct transfer *traffic_find_sink(struct channel *channel, uint64_t id)
{
    struct flow *flow = flow_find(channel->owner, id, true);
    return flow ? &flow->transfer : NULL;
}

void traffic_sink_done(struct channel *channel, struct transfer *sink, int error)
{
    struct peer *peer = channel->owner;
    struct flow *flow = CONTAINER_OF(sink, struct flow, transfer);
    require(flow->is_open && !error, "a closed sink was completed");
    require(memcmp(flow->memory, payload_of(flow->id), sink->size) == 0,
            "transfer %" PRIu64 " is corrupt", flow->id);
    peer->bytes_landed += sink->size;
    peer->last_arrival = world.now;
    flow_close(peer, flow);
    traffic_reply(peer, FRAME_FINISHED, flow->id, 0);
}
