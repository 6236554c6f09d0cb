/* Between the files of the shared-memory transport.
 *
 * Each direction has its own ring and its own socket, which the sender connects: two workers that
 * start at once have nothing to settle. The sockets carry wake-up bytes and show a death. */
#pragma once

#include "base/clock.h"
#include "transport/shm/shm.h"
#include "transport/shm/stores.h"

/* More than a typical core's own cache: a cell has left it by the time it is written again. */
enum { CELLS_PER_PEER = 48 };

struct held_cell {
    uint64_t due; /* the cell is free once the receiver's position has reached this */
    uint8_t cell;
};

struct shm_channel {
    struct channel channel;
    struct {
        struct ring *ring;
        uint64_t tail, head;  /* `head` as last read */
        uint64_t dirty_until; /* before here, a line may hold old payload */
        uint64_t prefetched;  /* before here, lines have been taken from the receiver's cache */
        size_t unanswered;    /* frames sent since one was received */
        uint64_t blocked_at;  /* `head` when there was last no room */
    } out;
    struct {
        struct ring *ring; /* null until the peer has called */
        uint64_t head, published;
        size_t pool_bytes; /* taken since `head` was published */
        bool must_flush_head;
        size_t frames; /* since the last sweep */
    } in;
    bool closed;
    struct list polled_link;
    struct shm *shm;
    struct shm_segment *peer_segment;

    struct held_cell cells[CELLS_PER_PEER]; /* oldest first; the last is being filled */
    size_t cell_count, cell_used;
    struct stores stores;
    struct list cell_holder_link, blocked_link;

    struct list busy_link;
    struct list pipelined;     /* sources */
    struct list cma_transfers; /* sources and sinks */
    uint64_t cma_slots_in_use[CMA_SLOTS / 64];
    size_t open_sinks;
    struct trial trial;
    pid_t pid;
    uint64_t pid_trusted_until;
    bool cma_failed;

    struct address address;
    struct public_id id;
    struct watch out_socket, in_socket;
    int ring_fd; /* until the ring has been passed on */
    struct list retry_link;
    unsigned doorbell_bit;
    bool finishing, hung_up, has_said_goodbye;
    enum verdict verdict; /* if the peer hung up with one */
    int error;            /* if it is this side that cannot go on */
};

static inline struct shm_channel *shm_channel_of(const struct channel *channel)
{
    return CONTAINER_OF(channel, struct shm_channel, channel);
}

static inline void mark_busy(struct shm_channel *channel)
{
    list_append_once(&channel->shm->busy, &channel->busy_link);
}

/* Takes a free line of the ring back from the receiver's cache, before a frame needs it. It stores,
 * outside the word that makes a frame, as some processors ignore a prefetch of a shared line. */
static ALWAYS_INLINE void prefetch_line(struct shm_channel *channel, uint64_t position)
{
    if (position < channel->out.head + RING_SIZE)
        atomic_store_explicit(ring_word(channel->out.ring, position) + 1, 0, memory_order_relaxed);
}

/* shared_file.c: 0 or a negative errno. With a null `file` the memory is for this process alone. */
int shared_file_create(size_t size, void **memory, int *file);
int shared_file_map(int fd, size_t size, void **memory);

/* channel.c */
int shm_channel_open(struct shm *shm, const struct address *address, struct shm_channel **opened);
void shm_start_receiving(struct shm_channel *channel, struct ring *ring,
                         struct shm_segment *segment);
void shm_channel_hang_up(struct shm_channel *channel);
void shm_channel_end(struct shm_channel *channel, int error, const char *why);
bool shm_channel_serve(struct shm_channel *channel);
int shm_channel_watch(struct shm_channel *channel, struct watch *socket, int fd);
void send_wake_byte(const struct watch *socket);

/* connect.c */
int shm_listen(struct shm *shm);
void shm_stop_listening(struct shm *shm);
void shm_accept_all(struct shm *shm);
void shm_connections_tick(struct shm *shm, uint64_t now);

/* send.c */
bool shm_send_up_to(struct shm_channel *channel, struct frame frame, const void *header,
                    const struct buffer *payload, size_t *offset, size_t size);
void shm_free_cells(struct shm_channel *channel, uint64_t head);
bool shm_await_space(struct shm *shm);

/* receive.c */
void shm_promote(struct shm_channel *channel);
bool shm_drain(struct shm_channel *channel);
bool shm_demote_all(struct shm *shm);

/* transfer.c */
void shm_source_open(struct channel *, struct transfer *, struct transfer_hint *);
int shm_source_start(struct channel *, struct transfer *, const struct transfer_hint *);
void shm_source_close(struct channel *, struct transfer *);
int shm_sink_open(struct channel *, struct transfer *, struct transfer_hint *);
void shm_sink_close(struct channel *, struct transfer *);
bool shm_move_transfers(struct shm_channel *channel);
bool shm_take_chunk(struct shm_channel *channel, const void *body, size_t size);

/* cma.c */
enum cma_progress { CMA_COPIED, CMA_WAITING, CMA_DONE, CMA_FAILED };
uint32_t cma_reserve_slot(struct shm_channel *channel);
bool cma_is_possible(const struct shm_channel *channel, uint32_t claim);
enum cma_progress cma_step(struct shm_channel *channel, struct transfer *transfer);
void cma_cancel(struct shm_channel *channel, struct transfer *transfer);
