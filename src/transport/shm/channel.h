/* Between the files of the shared-memory transport.
 *
 * Each direction has its own ring, which its sender makes and passes over the pair's one socket. */
#pragma once

#include "base/clock.h"
#include "transport/shm/shm.h"
#include "transport/shm/stores.h"

/* More than a typical core's own cache: a cell has left it by the time it is written again. */
enum { CELLS_PER_PEER = 48 };

/* How often a receiver tells its position, in the part of a ring that is in use. */
enum { PUBLISHES_PER_LAP = 4 };

struct held_cell {
    uint64_t due; /* the cell is free once the receiver's position has reached this */
    uint8_t cell;
};

struct shm_channel {
    struct channel channel;
    struct {
        struct ring *ring;
        uint64_t tail, head;  /* `head` as last read */
        uint64_t limit;       /* frames may be written up to here */
        uint64_t dirty_until; /* before here, a line may hold old payload */
        uint64_t prefetched;  /* before here, lines have been taken from the receiver's cache */
        size_t unanswered;    /* frames sent since one was received */
        uint64_t blocked_at;  /* `head` when there was last no room */
        size_t extent;        /* how much of the ring's memory is in use */
    } out;
    struct {
        struct ring *ring; /* null until the peer's hello has come */
        uint64_t head, published;
        size_t publish_batch;
        size_t pool_bytes; /* taken since `head` was published */
        bool must_flush_head;
        bool was_active;       /* since the last sweep */
        bool is_notified;      /* the ring is to be read, although it may not be polled */
        uint64_t notified_in;  /* `shm->sleeps` at the last notification */
        uint64_t polled_until; /* NEVER, unless it has been demoted */
    } in;
    bool closed;
    struct list polled_link;
    struct shm *shm;
    struct shm_segment *peer_segment;

    struct held_cell cells[CELLS_PER_PEER]; /* oldest first; the last is being filled */
    size_t cell_count, cell_used;
    struct stores stores;
    struct list cell_holder_link, blocked_link;

    struct list busy_link;     /* once it is closed, in `lingering` or `closed` */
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
    struct watch socket;
    struct watch surplus;     /* for a moment, where both sides have dialled */
    bool peer_has_accepted;   /* the surplus socket is no longer needed there */
    uint64_t hello_failed_at; /* first, or 0 */
    uint64_t short_since;     /* of descriptors for the peer's files, or 0 */
    int ring_fd;              /* until the ring has been passed on */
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

static inline struct shm_channel *polled_channel(const struct list *link)
{
    return CONTAINER_OF(link, struct shm_channel, polled_link);
}

static inline void mark_busy(struct shm_channel *channel)
{
    list_append_once(&channel->shm->busy, &channel->busy_link);
}

/* Takes a free line of the ring back from the receiver's cache, before a frame needs it. It stores,
 * outside the word that makes a frame, as some processors ignore a prefetch of a shared line. */
static ALWAYS_INLINE void prefetch_line(struct shm_channel *channel, uint64_t position)
{
    if (position < channel->out.limit)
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
void shm_free_closed(struct shm *shm);
void shm_stop_lingering(struct shm *shm);

/* connect.c */
int shm_listen(struct shm *shm);
void shm_stop_listening(struct shm *shm);
void shm_accept_all(struct shm *shm);
void shm_connections_tick(struct shm *shm, uint64_t now);

/* socket.c */
void shm_adopt_socket(struct shm_channel *channel, int fd);
void shm_adopt_crossed_socket(struct shm_channel *channel, int accepted);
void shm_read_socket(struct shm_channel *channel);
void shm_resume_reading(struct shm_channel *channel);
void shm_send_wake_byte(const struct shm_channel *channel);

/* send.c */
void shm_read_head(struct shm_channel *channel);
bool shm_send_up_to(struct shm_channel *channel, struct frame frame, const void *header,
                    const struct buffer *payload, size_t *offset, size_t size);
bool shm_await_space(struct shm *shm);

/* cells.c */
/* Where the next body of this size would go in the pool, or null. */
char *shm_pool_room(struct shm_channel *channel, size_t size);
void shm_reclaim_cells(struct shm_channel *channel);
void shm_free_cells(struct shm_channel *channel, uint64_t head);

/* receive.c */
/* Takes some frames. False if there was none. */
bool shm_drain(struct shm_channel *channel);
/* Takes none. If it is true, the sender has been told of all the room that there is. */
bool shm_ring_is_drained(struct shm_channel *channel);

/* doorbell.c */
void shm_notify_receiver(struct shm_channel *channel);
/* Without a bit, the sender uses the socket. */
bool shm_assign_doorbell_bit(struct shm_channel *channel);
void shm_answer_doorbell(struct shm *shm);
void shm_answer_wake_byte(struct shm_channel *channel);
void shm_stop_receiving(struct shm_channel *channel);
/* Returns 0 if a ring has a frame. Otherwise a poll is due at the time returned, and another call.
 */
uint64_t shm_demote_all(struct shm *shm, uint64_t now);

/* transfer.c */
void shm_source_open(struct channel *, struct transfer *, struct transfer_hint *);
int shm_source_start(struct channel *, struct transfer *, const struct transfer_hint *);
void shm_source_close(struct channel *, struct transfer *);
int shm_sink_open(struct channel *, struct transfer *, struct transfer_hint *);
void shm_sink_close(struct channel *, struct transfer *);
bool shm_move_transfers(struct shm_channel *channel);
bool shm_take_chunk(struct shm_channel *channel, const void *body, size_t size);

/* cma.c */
enum cma_progress { CMA_CHANGED, CMA_WAITING, CMA_DONE, CMA_FAILED };
uint32_t cma_reserve_slot(struct shm_channel *channel);
bool cma_is_possible(const struct shm_channel *channel, uint32_t claim);
enum cma_progress cma_step(struct shm_channel *channel, struct transfer *transfer);
/* Makes the chunks as large as possible. Only before the CTS, while nobody has claimed one. */
void cma_keep_whole(struct shm_channel *channel, const struct transfer *sink);
void cma_cancel(struct shm_channel *channel, struct transfer *transfer);
