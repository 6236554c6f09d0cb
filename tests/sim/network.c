#include "network.h"

#include <errno.h>

enum { PACKET_MAX = 64 * KIB, ALIAS = 0x80, ORPHAN_RETRIES = 8 };

#define RETRANSMIT_AFTER (200 * MSEC)
#define RETRANSMIT_SYN_AFTER (1 * SEC)
#define KEEPALIVE (2 * SEC)

enum packet_kind { PACKET_SYN, PACKET_SYN_ACK, PACKET_DATA, PACKET_FIN, PACKET_RST };

struct packet {
    struct list link;
    enum packet_kind kind;
    uint64_t due;
    size_t at, size;
    const char *pages; /* of a zero-copy send, in place of `bytes` */
    struct list pages_link;
    char bytes[];
};

enum end_state { END_UNBORN, END_CONNECTING, END_OPEN, END_RESET, END_CLOSED };

/* One end of a connection. */
struct end {
    struct timer timer; /* of the first packet in `outgoing` */
    struct list link, ready_link;
    struct end *far;
    struct node *node;
    struct socket *socket;
    enum end_state state;
    unsigned number;
    struct ip ip;
    uint16_t port;
    size_t rail;
    int error; /* reported once */
    bool at_eof;

    struct list outgoing, incoming;
    size_t unsent, unread;
    size_t reset_after; /* bytes, or 0 */
    bool is_tampered_with;
    bool has_lost_first;
    unsigned losses; /* of the first packet, that took a time-out */
    uint64_t heard_at, stalled_until;
    uint64_t delivered, least_delay;
    size_t segment_max; /* or 0 */
};

struct net net;

static struct node *listeners[PORTS_MAX];
static unsigned connections;

void net_start(void)
{
    net = (struct net){.buffer_size = 512 * KIB};
    list_init(&net.ends);
    list_init(&net.zero_copy_packets);
    connections = 0;
}

static struct ip ip_of(unsigned host, size_t rail, unsigned alias)
{
    return ip_from_v4((uint8_t[]){10, rail, host >> 8 | alias, host & 0xff});
}

static size_t rail_of(struct ip ip)
{
    return ip.bytes[IP_V4_OFFSET + 1];
}

static unsigned host_of(struct ip ip)
{
    return (ip.bytes[IP_V4_OFFSET + 2] & ~ALIAS) << 8 | ip.bytes[IP_V4_OFFSET + 3];
}

static struct packet *first_packet(const struct list *packets)
{
    return list_first(packets, struct packet, link);
}

static void packet_free(struct packet *packet)
{
    if (packet->pages)
        list_remove(&packet->pages_link);
    own_free(packet);
}

void net_release_pages(const char *memory, size_t size)
{
    list_for_each_safe (link, &net.zero_copy_packets) {
        struct packet *packet = CONTAINER_OF(link, struct packet, pages_link);
        if ((uintptr_t)packet->pages - (uintptr_t)memory >= size)
            continue;
        memcpy(packet->bytes, packet->pages, packet->size);
        packet->pages = NULL;
        list_remove(link);
    }
}

static void discard(struct list *packets)
{
    list_for_each_safe (link, packets)
        packet_free(CONTAINER_OF(link, struct packet, link));
    list_init(packets);
}

/* ---- Readiness ---- */

static bool is_readable(const struct end *end)
{
    return end->unread > 0 || end->at_eof;
}

static bool is_writable(const struct end *end)
{
    return end->socket->wants_write &&
           (end->state == END_RESET || (end->state == END_OPEN && end->unsent < net.buffer_size));
}

static void notify(struct end *end)
{
    if (end->socket && (is_readable(end) || is_writable(end))) {
        list_append_once(&end->node->ready, &end->ready_link);
        end->node->wake(end->node);
    }
}

/* ---- Packets ---- */

static struct packet *transmit(struct end *end, enum packet_kind kind, size_t size)
{
    const struct rail *rail = &net.rails[end->rail];
    struct packet *packet = own_alloc(sizeof *packet + size);
    *packet = (struct packet){.kind = kind, .due = world.now + rail->delay, .size = size};
    if (size > 0) {
        uint64_t *until = &end->node->sending_until[end->rail];
        *until = max_u64(*until, world.now) + (uint64_t)((double)size / rail->rate);
        packet->due = *until + rail->delay;
        end->node->sent[end->rail] += size;
    }
    if (list_empty(&end->outgoing))
        timer_set(&end->timer, packet->due);
    list_append(&end->outgoing, &packet->link);
    end->unsent += size;
    return packet;
}

static void stop_sending(struct end *end)
{
    discard(&end->outgoing);
    timer_set(&end->timer, NEVER);
    end->unsent = end->losses = 0;
}

/* What has arrived can still be read. */
static void reset(struct end *end, int error)
{
    stop_sending(end);
    if (end->state != END_CONNECTING && end->state != END_OPEN)
        return;
    trace("connection %u: %s for port %u", end->number, strerror(error), end->node->port);
    end->state = END_RESET;
    end->error = error;
    end->at_eof = true;
    notify(end);
}

static void send_reset(struct end *end)
{
    stop_sending(end);
    transmit(end, PACKET_RST, 0);
}

static void on_syn(struct end *end)
{
    struct node *node = listeners[end->port];
    if (!node || world.now < net.rails[end->rail].rejects_until) {
        send_reset(end);
        return;
    }
    end->node = node;
    end->state = END_OPEN;
    node->sockets++;
    list_append(&node->backlog, &end->ready_link);
    node->wake(node);
    transmit(end, PACKET_SYN_ACK, 0);
}

/* A handshake that has lost its end looks like a peer that is away, so that is spared. */
static void tamper_with(struct end *end, struct packet *packet)
{
    size_t half = packet->size / 2;
    uint64_t way = random_below(4);
    trace("connection %u: tampering in way %u", end->number, (unsigned)way);
    end->is_tampered_with = false;
    if (way == 0 && half > 0 && end->delivered > 2 * sizeof(struct sealed_introduction) &&
        end->far->delivered > 2 * sizeof(struct sealed_introduction) + packet->size) {
        packet->size = 1 + random_below(packet->size - 1);
    } else if (way == 1) {
        memcpy(packet->bytes + half, packet->bytes, half);
    } else if (way == 2) {
        char first = packet->bytes[0];
        memmove(packet->bytes, packet->bytes + 1, packet->size - 1);
        packet->bytes[packet->size - 1] = first;
    } else {
        packet->bytes[random_below(packet->size)] ^= (char)(1 << random_below(7));
    }
}

static void on_data(struct end *end, struct packet *packet)
{
    if (end->is_tampered_with)
        tamper_with(end, packet);
    bool is_last = end->reset_after > 0 && end->reset_after <= packet->size;
    if (is_last)
        packet->size = end->reset_after;
    if (end->reset_after > 0)
        end->reset_after -= packet->size;
    list_append(&end->incoming, &packet->link);
    end->unread += packet->size;
    if (is_last) {
        reset(end, ECONNRESET);
        reset(end->far, ECONNRESET);
        send_reset(end);
    }
}

static void receive(struct end *end, struct packet *packet)
{
    enum packet_kind kind = packet->kind;
    end->heard_at = end->far->heard_at = world.now;
    if (kind == PACKET_DATA && end->state == END_OPEN) {
        on_data(end, packet);
        return;
    }
    packet_free(packet);
    if (kind == PACKET_SYN)
        on_syn(end);
    else if (kind == PACKET_RST)
        reset(end, end->state == END_CONNECTING ? ECONNREFUSED : ECONNRESET);
    else if (kind == PACKET_FIN)
        end->at_eof = true;
    else if (kind == PACKET_SYN_ACK && end->state == END_CONNECTING)
        end->state = END_OPEN;
    else
        send_reset(end);
}

static bool is_rejected(const struct end *end, const struct packet *packet)
{
    const struct rail *rail = &net.rails[end->rail];
    return world.now < rail->rejects_until && rail->rejects_by_reset &&
           packet->kind == PACKET_DATA && end->state == END_OPEN;
}

static bool is_lost(const struct end *end, const struct packet *packet)
{
    const struct rail *rail = &net.rails[end->rail];
    const struct node *listener = listeners[end->far->port];
    size_t segment = end->segment_max ? min_u64(end->segment_max, packet->size) : packet->size;
    bool is_answered =
        packet->kind == PACKET_SYN || packet->kind == PACKET_RST || is_rejected(end, packet);
    bool is_filtered = world.now < rail->rejects_until && !is_answered;
    return world.now < rail->silent_until || is_filtered || one_in(rail->loss_odds) ||
           (world.now < rail->black_hole_until && segment > rail->mtu) ||
           (packet->kind == PACKET_SYN && listener && listener->behind_nat);
}

/* The packets behind a lost one get it sent again within a round trip, if they arrive. */
static void retransmit(struct end *end, const struct packet *packet)
{
    bool is_fast = !end->has_lost_first && packet->link.next != &end->outgoing;
    uint64_t timeout = packet->kind == PACKET_SYN ? RETRANSMIT_SYN_AFTER : RETRANSMIT_AFTER;
    uint64_t wait = is_fast ? 2 * net.rails[end->rail].delay : timeout << min_u64(end->losses++, 4);
    end->has_lost_first = true;
    if (end->state == END_CLOSED && end->losses > ORPHAN_RETRIES)
        stop_sending(end);
    else
        timer_set(&end->timer, world.now + wait);
}

/* The far end finds out when it next sends, or by keepalive. */
static void abort_end(struct end *end, int error)
{
    reset(end, error);
    transmit(end, PACKET_RST, 0);
    timer_set(&end->timer, world.now + KEEPALIVE);
}

static void deliver(struct timer *timer)
{
    struct end *end = CONTAINER_OF(timer, struct end, timer);
    struct packet *packet = first_packet(&end->outgoing);
    if (world.now < end->stalled_until) {
        timer_set(timer, end->stalled_until);
        return;
    }
    if (is_lost(end, packet)) {
        retransmit(end, packet);
        return;
    }
    if (is_rejected(end, packet)) {
        abort_end(end, ECONNRESET);
        return;
    }
    end->losses = 0;
    end->has_lost_first = false;
    end->least_delay = min_u64(end->least_delay, net.rails[end->rail].delay);
    if (packet->size > 0 && end->far->unread >= net.buffer_size)
        return; /* until a read opens the window */
    list_remove(&packet->link);
    end->unsent -= packet->size;
    end->delivered += packet->size;
    if (packet->size > 0)
        end->node->last_delivery = world.now;
    if (!list_empty(&end->outgoing))
        timer_set(timer, first_packet(&end->outgoing)->due);
    receive(end->far, packet);
    notify(end->far);
    notify(end);
}

static void open_window(struct end *end)
{
    struct end *far = end->far;
    if (!far->timer.slot && !list_empty(&far->outgoing))
        timer_set(&far->timer, max_u64(first_packet(&far->outgoing)->due,
                                       world.now + net.rails[end->rail].delay));
}

static void close_end(struct end *end)
{
    trace("connection %u: closed by port %u", end->number, end->node->port);
    end->node->closed_unsent |= end->unsent > 0;
    if (end->state == END_CONNECTING && end->far->state == END_UNBORN)
        stop_sending(end);
    else if (end->state == END_CONNECTING || (end->state == END_OPEN && end->unread > 0))
        send_reset(end);
    else if (end->state == END_OPEN)
        transmit(end, PACKET_FIN, 0);
    discard(&end->incoming);
    end->unread = 0;
    open_window(end);
    end->state = END_CLOSED;
    end->socket = NULL;
    end->node->sockets--;
    list_detach(&end->ready_link);
    list_remove(&end->link);
}

/* ---- struct network ---- */

static struct node *node_of(struct network *network)
{
    struct node *node = CONTAINER_OF(network, struct node, network);
    node->calls++;
    return node;
}

static struct end *end_of(struct network *network, const struct socket *socket)
{
    struct end *end = socket->handle;
    require(end->socket == socket && end->node == node_of(network), "a closed socket was used");
    return end;
}

static int network_dial(struct network *network, struct socket *socket,
                        const struct interface *from, struct ip to, uint16_t port)
{
    struct end *ends = world_alloc(2 * sizeof *ends);
    connections++;
    for (size_t i = 0; i < 2; i++) {
        struct end *end = &ends[i];
        *end = (struct end){.timer.fire = deliver,
                            .far = &ends[1 - i],
                            .number = connections,
                            .ip = i == 0 && from ? from->ip : to,
                            .port = port,
                            .rail = rail_of(to),
                            .least_delay = net.rails[rail_of(to)].delay,
                            .segment_max = socket->segment_max,
                            .heard_at = world.now};
        list_init(&end->link);
        list_init(&end->ready_link);
        list_init(&end->outgoing);
        list_init(&end->incoming);
    }
    net.dials++;
    if (one_in(net.doom_odds))
        ends[random_below(2)].reset_after = 1 + random_below(3 * sizeof(struct introduction) / 2);
    trace("connection %u: dials %s port %u", connections, ip_format(to).text, port);
    ends->node = node_of(network);
    ends->node->sockets++;
    ends->socket = socket;
    ends->state = END_CONNECTING;
    socket->handle = ends;
    list_append(&net.ends, &ends->link);
    transmit(ends, PACKET_SYN, 0);
    return 0;
}

/* How much a call moves, if it could move `most`. */
static size_t portion(const struct iovec *pieces, size_t count, size_t most)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += pieces[i].iov_len;
    require(size > 0, "an empty read or write");
    size = min_u64(size, most);
    return one_in(net.short_odds) ? random_scale(1, size) : size;
}

/* Moves bytes between a packet and the pieces, from `offset` in those on. */
static void copy(const struct iovec *pieces, size_t offset, char *bytes, size_t size, bool reading)
{
    for (; size > 0; pieces++) {
        size_t skipped = min_u64(offset, pieces->iov_len);
        size_t part = min_u64(size, pieces->iov_len - skipped);
        char *place = (char *)pieces->iov_base + skipped;
        memcpy(reading ? place : bytes, reading ? bytes : place, part);
        offset -= skipped;
        bytes += part;
        size -= part;
    }
}

static int take_error(struct end *end, int afterwards)
{
    int error = end->error ? end->error : afterwards;
    end->error = 0;
    return -error;
}

static ssize_t network_read(struct network *network, struct socket *socket,
                            const struct iovec *pieces, size_t count)
{
    struct end *end = end_of(network, socket);
    if (end->unread == 0)
        return end->at_eof ? take_error(end, 0) : -EAGAIN;
    size_t size = portion(pieces, count, end->unread);
    for (size_t done = 0; done < size;) {
        struct packet *packet = first_packet(&end->incoming);
        size_t part = min_u64(size - done, packet->size - packet->at);
        copy(pieces, done, (packet->pages ? (char *)packet->pages : packet->bytes) + packet->at,
             part, true);
        done += part;
        if ((packet->at += part) == packet->size) {
            list_remove(&packet->link);
            packet_free(packet);
        }
    }
    trace("connection %u: read %zu", end->number, size);
    end->unread -= size;
    open_window(end);
    return (ssize_t)size;
}

/* Sends a packet from `offset` in the pieces on, with at most `size` bytes. Returns how many. */
static size_t send_packet(struct end *end, const struct iovec *pieces, uint64_t zero_copy,
                          size_t offset, size_t size)
{
    bool is_plain = zero_copy == 0;
    for (; offset >= pieces->iov_len; pieces++, zero_copy >>= 1)
        offset -= pieces->iov_len;
    size = min_u64(min_u64(size, PACKET_MAX), is_plain ? size : pieces->iov_len - offset);
    struct packet *packet = transmit(end, PACKET_DATA, size);
    if (zero_copy & 1) {
        packet->pages = (const char *)pieces->iov_base + offset;
        list_append(&net.zero_copy_packets, &packet->pages_link);
    } else {
        copy(pieces, offset, packet->bytes, size, false);
    }
    return size;
}

static ssize_t network_write_zero_copy(struct network *network, struct socket *socket,
                                       const struct iovec *pieces, size_t count, uint64_t zero_copy)
{
    struct end *end = end_of(network, socket);
    if (end->state == END_RESET)
        return take_error(end, EPIPE);
    if (end->state == END_CONNECTING || end->unsent >= net.buffer_size)
        return -EAGAIN;
    size_t size = portion(pieces, count, net.buffer_size - end->unsent);
    for (size_t done = 0; done < size;)
        done += send_packet(end, pieces, zero_copy, done, size - done);
    trace("connection %u: wrote %zu", end->number, size);
    return (ssize_t)size;
}

static ssize_t network_write(struct network *network, struct socket *socket,
                             const struct iovec *pieces, size_t count)
{
    return network_write_zero_copy(network, socket, pieces, count, 0);
}

static void network_interest_changed(struct network *network, struct socket *socket)
{
    notify(end_of(network, socket));
}

static void network_close(struct network *network, struct socket *socket)
{
    close_end(end_of(network, socket));
}

static struct socket_health network_health(struct network *network, struct socket *socket)
{
    const struct end *end = end_of(network, socket);
    return (struct socket_health){.silent = end->losses > 1,
                                  .drained = end->unsent == 0,
                                  .round_trip = 2 * end->least_delay,
                                  .recent_round_trip = 2 * net.rails[end->rail].delay,
                                  .delivered = end->delivered,
                                  .backlog = end->unsent,
                                  .quiet_for = world.now - end->heard_at};
}

static int network_source_for(struct network *network, struct ip to)
{
    return host_of(to) == node_of(network)->host ? SOURCE_OWN : (int)rail_of(to);
}

static uint64_t network_now(struct network *network)
{
    (void)network;
    return ++world.now; /* as on a real clock, a time taken earlier in a call is already past */
}

static void network_random(struct network *network, void *bytes, size_t size)
{
    (void)network;
    random_fill(bytes, size);
}

/* ---- Nodes ---- */

void node_open(struct node *node, struct mesh_config *config)
{
    node->network = (struct network){.dial = network_dial,
                                     .read = network_read,
                                     .write = network_write,
                                     .write_zero_copy = network_write_zero_copy,
                                     .interest_changed = network_interest_changed,
                                     .close = network_close,
                                     .health = network_health,
                                     .source_for = network_source_for,
                                     .now = network_now,
                                     .random = network_random};
    list_init(&node->backlog);
    list_init(&node->ready);
    listeners[node->port] = node;

    config->network = &node->network;
    config->address.port = node->port;
    config->interface_count = net.rail_count * (net.aliases ? 2 : 1);
    for (size_t i = 0; i < config->interface_count; i++) {
        size_t rail = i % net.rail_count;
        struct ip ip = ip_of(node->host, rail, i == rail ? 0 : ALIAS);
        config->interfaces[i] =
            (struct interface){.ip = ip, .link = rail + 1, .prefix = IP_BITS - 16};
        memcpy(config->interface_names[i], (char[]){'e', 't', 'h', (char)('0' + rail)}, 4);
        if (rail + 1 != net.unpublished)
            address_add_ip(&config->address, ip);
    }
}

static struct end *first_end(const struct list *ends)
{
    return list_first(ends, struct end, ready_link);
}

void node_close(struct node *node)
{
    listeners[node->port] = NULL;
    while (!list_empty(&node->backlog)) {
        struct end *end = first_end(&node->backlog);
        reset(end, ECONNRESET);
        send_reset(end);
        close_end(end);
    }
    require(node->sockets == 0, "%zu sockets were left open", node->sockets);
}

void node_kill(struct node *node)
{
    list_for_each_safe (link, &net.ends) {
        struct end *end = CONTAINER_OF(link, struct end, link);
        if (end->node == node)
            close_end(end);
    }
    node_close(node);
}

static void accept_first(struct node *node, struct mesh *mesh)
{
    struct end *end = first_end(&node->backlog);
    list_detach(&end->ready_link);
    list_append(&net.ends, &end->link);
    end->socket = mesh_accept(mesh, end, end->ip, end->far->ip);
    if (end->socket)
        notify(end);
    else
        close_end(end);
}

bool node_poll(struct node *node, struct mesh *mesh)
{
    bool has_events = node_has_events(node, mesh);
    while (!list_empty(&node->backlog) && mesh_can_accept(mesh))
        accept_first(node, mesh);
    struct list turn;
    for (list_take(&turn, &node->ready); !list_empty(&turn);) {
        struct end *end = one_in(2) ? first_end(&turn) : first_end(turn.prev->prev);
        struct socket *socket = end->socket;
        bool writable = is_writable(end);
        list_detach(&end->ready_link);
        if (is_readable(end))
            mesh_readable(socket);
        if (writable)
            mesh_writable(socket);
        notify(end);
    }
    return has_events;
}

bool node_has_events(const struct node *node, const struct mesh *mesh)
{
    return !list_empty(&node->ready) || (!list_empty(&node->backlog) && mesh_can_accept(mesh));
}

/* ---- Faults ---- */

static struct end *random_end(void)
{
    struct end *chosen = NULL;
    size_t seen = 0;
    list_for_each (link, &net.ends) {
        struct end *end = CONTAINER_OF(link, struct end, link);
        if (end->state == END_OPEN && one_in(++seen))
            chosen = end;
    }
    return chosen;
}

void net_reset_after(size_t bytes)
{
    struct end *end = random_end();
    if (end)
        end->reset_after = bytes;
}

void net_tamper(void)
{
    struct end *end = random_end();
    if (end)
        end->is_tampered_with = true;
}

void net_abort_one_end(void)
{
    struct end *end = random_end();
    if (end)
        abort_end(end, ETIMEDOUT);
}

void net_stall(uint64_t duration)
{
    struct end *end = random_end();
    if (end)
        end->stalled_until = world.now + duration;
}
