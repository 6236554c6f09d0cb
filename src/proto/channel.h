/* What a transport gives the engine for each peer: reliable ordered frames, and bulk transfers
 * between user buffers. The engine's lock covers all of it. */
#pragma once

#include "base/buffer.h"
#include "base/list.h"
#include "proto/address.h"
#include "proto/wire.h"

struct channel;

/* One end of a bulk transfer. The engine sets the first three fields. */
struct transfer {
    uint64_t id; /* chosen by the source, and never reused */
    const struct buffer *buffer;
    size_t size;

    struct list link;
    size_t moved;
    bool is_zero_copy;     /* the source's memory may be read even after it is closed */
    bool is_seldom_served; /* a source whose process may not run again for some time */
    union {
        struct {
            uint64_t *landed;    /* sink: one bit for each granule */
            uint64_t few_landed; /* what `landed` points to in a short transfer */
            size_t chunks;       /* source: records that point here */
        } tcp;
        struct {
            uint64_t far_address;
            uint32_t claim, method;
            bool is_sink;
            bool is_counted; /* among the open sources */
        } shm;
    };
};

struct channel_ops {
    /* A source may be withdrawn at any time. Once that returns, no change to its buffer can
     * reach a sink that succeeds, unless it is zero-copy. */
    void (*source_open)(struct channel *, struct transfer *, struct transfer_hint *for_sink);
    int (*source_start)(struct channel *, struct transfer *, const struct transfer_hint *from_sink);
    void (*source_close)(struct channel *, struct transfer *);

    /* Likewise a sink. `hint` comes from the source and is rewritten for it. */
    int (*sink_open)(struct channel *, struct transfer *, struct transfer_hint *hint);
    void (*sink_close)(struct channel *, struct transfer *);

    /* The frame just committed was the last. Delivers the rest, then reports `ended`. */
    void (*finish)(struct channel *);

    /* Ends it now, with no further events. No transfer may be open. */
    void (*close)(struct channel *);
};

/* Raised only while the transport is being polled. A handler may commit frames, open and close
 * transfers, and close the channel. */
struct channel_events {
    /* A peer has proved who it is. False turns it away. */
    bool (*admit)(void *context, struct channel *, const struct address *);
    void (*frame)(struct channel *, struct frame, const void *body);
    struct transfer *(*find_sink)(struct channel *, uint64_t id);

    /* With EAGAIN the chosen method has failed: open the sink again with an empty hint. */
    void (*sink_done)(struct channel *, struct transfer *, int error);

    /* The source's buffer cannot be read. The handler must close the source. */
    void (*source_failed)(struct channel *, struct transfer *, int error);

    /* A channel to a named address has found the service. The handler must close it. */
    void (*resolved)(struct channel *, const struct address *);

    /* With error 0 after finish(). The handler must close the channel. */
    void (*ended)(struct channel *, int error, const char *why);
};

/* A time for which a peer has been out of reach. */
struct outage {
    uint64_t duration;
    bool has_ended;    /* to all appearances, its process has */
    const char *cause; /* of the first route */
    char rails[48];    /* the local interfaces that were tried */
};

enum channel_kind { CHANNEL_SHM, CHANNEL_TCP };

enum { HOST_NAME_SIZE = 64 };

struct channel {
    enum channel_kind kind;
    uint32_t eager_limit;         /* longer messages are quicker by rendezvous, */
    uint32_t eager_limit_idle;    /* or this, while nothing else is in flight, */
    uint32_t eager_limit_crowded; /* or this, where the two ends cannot copy side by side */
    const struct channel_ops *ops;
    /* The engine's. */
    void *owner;
    uint64_t burst;
    bool was_blocked;
};
