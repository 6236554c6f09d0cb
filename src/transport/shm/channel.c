/* One channel's life. */
#include "transport/shm/channel.h"

#include "base/fd.h"
#include "base/launcher.h"
#include "base/tuning.h"

#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>

static void channel_finish(struct channel *base)
{
    shm_channel_of(base)->finishing = true;
    mark_busy(shm_channel_of(base));
}

/* The mappings go at the next tick: a frame's handler may be the caller. */
static void release(struct shm_channel *channel)
{
    shm_free_cells(channel, UINT64_MAX);
    poller_close_watch(channel->shm->config.poller, &channel->socket);
    list_remove(&channel->busy_link);
    list_append(&channel->shm->closed, &channel->busy_link);
}

static void peer_has_closed(struct watch *socket, uint32_t events)
{
    (void)events;
    release(CONTAINER_OF(socket, struct shm_channel, socket));
}

static bool peer_may_read_cells(struct shm_channel *channel)
{
    bool has_left = !channel->error && (channel->hung_up || channel->has_said_goodbye);
    shm_reclaim_cells(channel);
    return channel->cell_count > 0 && !has_left && channel->socket.fd >= 0;
}

/* The peer sees the end of the socket, and closes its own end when it has read all that it wants.
 * epoll reports that unasked. */
static void linger(struct shm_channel *channel)
{
    struct shm *shm = channel->shm;
    shutdown(channel->socket.fd, SHUT_WR);
    poller_remove(shm->config.poller, &channel->socket);
    channel->socket.ready = peer_has_closed;
    poller_add(shm->config.poller, &channel->socket, 0);
    list_remove(&channel->busy_link);
    list_append(&shm->lingering, &channel->busy_link);
}

static void channel_close(struct channel *base)
{
    struct shm_channel *channel = shm_channel_of(base);
    struct shm *shm = channel->shm;
    channel->closed = true;
    shm_stop_receiving(channel);
    poller_close_watch(shm->config.poller, &channel->surplus);
    fd_close(channel->ring_fd);
    map_remove(&shm->channels, channel->id.words[0]);
    list_remove(&channel->blocked_link);
    list_remove(&channel->retry_link);
    if (peer_may_read_cells(channel))
        linger(channel);
    else
        release(channel);
}

void shm_stop_lingering(struct shm *shm)
{
    list_for_each_safe (link, &shm->lingering)
        release(CONTAINER_OF(link, struct shm_channel, busy_link));
}

void shm_free_closed(struct shm *shm)
{
    list_for_each_safe (link, &shm->closed) {
        struct shm_channel *channel = CONTAINER_OF(link, struct shm_channel, busy_link);
        if (channel->in.ring && channel->in.ring != channel->out.ring) {
            munmap(channel->in.ring, sizeof(struct ring));
            munmap(channel->peer_segment, sizeof(struct shm_segment));
        }
        munmap(channel->out.ring, sizeof(struct ring));
        free(channel);
    }
    list_init(&shm->closed);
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
    ring->allows_cma = shm->allows_cma;
    ring->rank = launcher_rank();
    ring->mapped_at = (uintptr_t)ring;
    randombytes_buf(&ring->cookie, sizeof ring->cookie);

    /* With no helper, what does not fit the pool waits for the sender's next call, unless it is
     * sent by rendezvous. */
    uint32_t eager_limit = (uint32_t)min_u64(
        tuning.shm_eager_limit, shm->config.settings->helper ? UINT32_MAX : CELL_PAYLOAD);
    *channel = (struct shm_channel){
        .channel = {.kind = CHANNEL_SHM,
                    .eager_limit = eager_limit,
                    .eager_limit_idle = eager_limit,
                    .eager_limit_crowded = shm->allows_cma ? TUNED_SIZE_MIN : eager_limit,
                    .ops = &shm_ops},
        .out = {.ring = ring, .extent = RING_EXTENT_MIN},
        .in = {.publish_batch = RING_EXTENT_MIN / PUBLISHES_PER_LAP, .notified_in = shm->sleeps},
        .shm = shm,
        .address = *address,
        .id = id,
        .socket.fd = -1,
        .surplus.fd = -1,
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

void shm_start_receiving(struct shm_channel *channel, struct ring *ring,
                         struct shm_segment *segment)
{
    channel->in.ring = ring;
    channel->peer_segment = segment;
    shm_assign_doorbell_bit(channel);
    shm_answer_wake_byte(channel);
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
    bool took = channel->in.is_notified && shm_drain(channel);
    channel->in.is_notified = took; /* until it is found empty */
    if (channel->closed)
        return true;
    bool moved = shm_move_transfers(channel) || took;
    if (!channel->closed && (took || channel->finishing || !list_empty(&channel->pipelined) ||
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
