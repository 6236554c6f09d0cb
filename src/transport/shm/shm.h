/* Channels to the workers on this host, and to oneself. */
#pragma once

#include "base/map.h"
#include "transport/config.h"
#include "transport/shm/layout.h"
#include "transport/shm/tuner.h"

struct shm {
    struct shm_segment *segment;
    struct list polled; /* channels whose rings are polled; the rest ring the doorbell */
    struct list busy;   /* with frames announced, transfers to move, or an end to report */
    bool may_be_asleep; /* `segment->asleep` may be set */
    size_t polled_count;
    uint64_t sleeps; /* that it has prepared for */

    uint8_t free_cells[CELLS];
    size_t free_cell_count;
    struct list cell_holders; /* channels whose frames are in cells */
    struct list blocked;      /* found no room since the receiver last made some */

    struct transport_config config;
    struct public_id id;
    int segment_fd; /* negative if no file could be made: only this worker itself is then local */
    bool allows_cma;
    struct map channels; /* by the first word of the peer's id */
    struct shm_channel **by_doorbell_bit;
    size_t doorbell_bits;
    struct list retries;   /* channels that could not yet send a hello, or receive one */
    struct list lingering; /* closed, with cells that the peer may still read */
    struct list closed;    /* to be freed */
    uint64_t next_retry;

    struct listener listener;
    struct list incoming; /* connections whose hello has yet to come */
    size_t incoming_count;

    size_t open_sources; /* that are long enough to keep a core busy */
    size_t open_sinks;
    bool has_crossed; /* a source was open during the latest sink's life */
    struct tuner lone_tuner, exchange_tuner;
};

int shm_open_transport(struct shm *shm, const struct transport_config *config);
void shm_close_transport(struct shm *shm);

/* Returns -ECONNREFUSED for a peer that is not local, and -EEXIST if that peer had dialled first
 * and has now been admitted. */
int shm_connect(struct shm *shm, const struct address *address, struct channel **base);

/* Returns once no worker with that address listens on this host, or at the deadline. */
void shm_await_close(const struct address *address, uint64_t deadline);

bool shm_poll(struct shm *shm);
/* Demotes the rings that have had no frame since the last call. */
void shm_sweep(struct shm *shm);
void shm_tick(struct shm *shm, uint64_t now);
uint64_t shm_prepare_sleep(struct shm *shm);

/* As their counterparts in transport.h. */
void *shm_reserve(struct channel *base, size_t size);
void shm_commit(struct channel *base, struct frame frame);
bool shm_send_part(struct channel *channel, struct frame frame, const void *header,
                   const struct buffer *payload, size_t *offset, size_t end);
size_t shm_in_flight(const struct channel *channel);
bool shm_is_passed(const struct channel *channel);
bool shm_was_answered(const struct channel *channel);
int shm_pid(const struct channel *channel);
int shm_rank(const struct channel *channel);
