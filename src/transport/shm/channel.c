/* One channel's life. */
#include "transport/shm/channel.h"

#include "base/fd.h"
#include "base/launcher.h"

#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/socket.h>

/* With no helper, what does not fit the pool waits for the sender's next call, unless it is
 * offered. */
enum { EAGER_LIMIT = 128 * KIB, EAGER_LIMIT_ALONE = 32 * KIB };

static void channel_finish(struct channel *base)
{
    shm_channel_of(base)->finishing = true;
    mark_busy(shm_channel_of(base));
}

/* Cells that the peer has yet to read must stay as they are, so they leave the pool for good. */
static void give_up_cells(struct shm_channel *channel)
{
    bool reads_on = channel->error || !(channel->hung_up || channel->has_said_goodbye);
    shm_free_cells(channel, reads_on ? atomic_load(&channel->out.ring->head) : UINT64_MAX);
    list_remove(&channel->cell_holder_link);
}

/* The mappings go at the next tick: a frame's handler may be the caller. */
static void channel_close(struct channel *base)
{
    struct shm_channel *channel = shm_channel_of(base);
    struct shm *shm = channel->shm;
    channel->closed = true;
    give_up_cells(channel);
    poller_close_watch(shm->config.poller, &channel->out_socket);
    poller_close_watch(shm->config.poller, &channel->in_socket);
    fd_close(channel->ring_fd);
    if (channel->doorbell_bit)
        shm->by_doorbell_bit[channel->doorbell_bit - 1] = NULL;
    map_remove(&shm->channels, channel->id.words[0]);
    list_remove(
        &channel->polled_link); /* it keeps its successor, for a poll that is standing on it */
    list_remove(&channel->blocked_link);
    list_remove(&channel->retry_link);
    list_remove(&channel->busy_link);
    list_append(&shm->closed, &channel->busy_link);
}

static const struct channel_ops shm_ops = {
    .source_open = shm_source_open,
    .source_start = shm_source_start,
    .source_close = shm_source_close,
    .sink_open = shm_sink_open,
    .sink_close = shm_sink_close,
    .finish = channel_finish,
    .close = channel_close,
};

void send_wake_byte(const struct watch *socket)
{
    /* A full socket already holds a wake-up, and a broken one shows by itself. */
    while (socket->fd >= 0 && send(socket->fd, "", 1, MSG_NOSIGNAL) < 0 && errno == EINTR)
        continue;
}

static void read_socket(struct shm_channel *channel, const struct watch *socket)
{
    struct preamble message;
    ssize_t got;
    /* A peer that closes with bytes unread leaves an error in front of its last words. */
    while ((got = recv(socket->fd, &message, sizeof message, 0)) > 0 ||
           (got < 0 && errno == ECONNRESET))
        if (got == sizeof message)
            channel->verdict = preamble_check(&message);
    if (got == 0 || (errno != EAGAIN && errno != EINTR))
        shm_channel_hang_up(channel);
    else if (channel->in.ring)
        shm_promote(channel);
}

static void out_socket_ready(struct watch *socket, uint32_t events)
{
    (void)events;
    read_socket(CONTAINER_OF(socket, struct shm_channel, out_socket), socket);
}

static void in_socket_ready(struct watch *socket, uint32_t events)
{
    (void)events;
    read_socket(CONTAINER_OF(socket, struct shm_channel, in_socket), socket);
}

int shm_channel_watch(struct shm_channel *channel, struct watch *socket, int fd)
{
    socket->fd = fd;
    return poller_add(channel->shm->config.poller, socket, EPOLLIN);
}

int shm_channel_open(struct shm *shm, const struct address *address, struct shm_channel **opened)
{
    struct public_id id = address_id(address);
    struct shm_channel *channel = calloc(1, sizeof *channel);
    void *memory = NULL;
    int fd = -1;
    int status = -ENOMEM;
    if (channel && map_put(&shm->channels, id.words[0], channel) == 0)
        status =
            shared_file_create(sizeof(struct ring), &memory, id_equal(id, shm->id) ? NULL : &fd);
    if (status < 0) {
        map_remove(&shm->channels, id.words[0]);
        free(channel);
        return status;
    }
    struct ring *ring = memory;
    ring->wake = WAKE_FENCE; /* the receiver starts by polling */
    ring->heavy_barrier_reaches = shm->has_heavy_barrier;
    ring->allows_cma = shm->allows_cma;
    ring->rank = launcher_rank();
    ring->mapped_at = (uintptr_t)ring;
    randombytes_buf(&ring->cookie, sizeof ring->cookie);

    uint32_t eager_limit = shm->config.settings->helper ? EAGER_LIMIT : EAGER_LIMIT_ALONE;
    *channel =
        (struct shm_channel){.channel = {CHANNEL_SHM, eager_limit, eager_limit, &shm_ops, NULL},
                             .out.ring = ring,
                             .shm = shm,
                             .address = *address,
                             .id = id,
                             .out_socket = {-1, out_socket_ready},
                             .in_socket = {-1, in_socket_ready},
                             .ring_fd = fd};
    struct list *lists[] = {&channel->polled_link,  &channel->cell_holder_link,
                            &channel->blocked_link, &channel->busy_link,
                            &channel->retry_link,   &channel->pipelined,
                            &channel->cma_transfers};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        list_init(lists[i]);
    *opened = channel;
    return 0;
}

/* Without a place in the doorbell, the sender uses the socket. */
static unsigned assign_doorbell_bit(struct shm_channel *channel)
{
    struct shm *shm = channel->shm;
    size_t index = 0;
    while (index < shm->doorbell_bits && shm->by_doorbell_bit[index])
        index++;
    if (index == (size_t)DOORBELL_WORDS * 64)
        return 0;
    if (index == shm->doorbell_bits) {
        struct shm_channel **grown = realloc(shm->by_doorbell_bit, (index + 1) * sizeof(void *));
        if (!grown)
            return 0;
        shm->by_doorbell_bit = grown;
        shm->doorbell_bits++;
    }
    shm->by_doorbell_bit[index] = channel;
    return (unsigned)index + 1;
}

void shm_start_receiving(struct shm_channel *channel, struct ring *ring,
                         struct shm_segment *segment)
{
    channel->in.ring = ring;
    channel->peer_segment = segment;
    channel->doorbell_bit = assign_doorbell_bit(channel);
    atomic_store(&ring->doorbell_bit, channel->doorbell_bit);
    shm_promote(channel);
}

void shm_channel_hang_up(struct shm_channel *channel)
{
    channel->hung_up = true;
    mark_busy(channel);
}

void shm_channel_end(struct shm_channel *channel, int error, const char *why)
{
    channel->shm->config.events->ended(&channel->channel, error, why);
}

/* All that the peer sent comes first, even if its connection is still in the accept queue. */
static void act_on_hang_up(struct shm_channel *channel)
{
    if (!channel->in.ring)
        shm_accept_all(channel->shm);
    while (!channel->closed && channel->in.ring && shm_drain(channel))
        continue;
    if (channel->closed)
        return;
    if (channel->error)
        shm_channel_end(channel, channel->error, error_text(channel->error));
    else if (channel->verdict)
        shm_channel_end(channel, verdict_error(channel->verdict), verdict_text(channel->verdict));
    else
        shm_channel_end(channel, channel->finishing ? 0 : ECONNRESET, "its process has ended");
}

bool shm_channel_serve(struct shm_channel *channel)
{
    if (unlikely(channel->hung_up)) {
        act_on_hang_up(channel);
        return true;
    }
    if (unlikely(channel->finishing) && channel->ring_fd < 0) {
        shm_channel_end(channel, 0, NULL);
        return true;
    }
    bool moved = shm_move_transfers(channel);
    if (!channel->closed && (channel->finishing || !list_empty(&channel->pipelined) ||
                             !list_empty(&channel->cma_transfers)))
        mark_busy(channel);
    return moved;
}

size_t shm_in_flight(const struct channel *channel)
{
    return shm_is_passed(channel) ? 0 : shm_channel_of(channel)->out.tail;
}

bool shm_is_passed(const struct channel *channel)
{
    return shm_channel_of(channel)->ring_fd < 0;
}

bool shm_was_answered(const struct channel *channel)
{
    return shm_channel_of(channel)->in.ring != NULL;
}

int shm_pid(const struct channel *channel)
{
    return shm_channel_of(channel)->pid;
}

int shm_rank(const struct channel *channel)
{
    return shm_was_answered(channel) ? shm_channel_of(channel)->in.ring->rank : NO_RANK;
}
