/* How a mesh tells of its traffic and its paths. */
#pragma once

#include "base/compiler.h"

struct rail_traffic {
    uint64_t sent, received;
};

struct path_news {
    const char *rail, *host; /* the local interface, and the peer's host */
    uint32_t speed;          /* of that interface, in Mbit/s, or 0 */
};

struct mesh_observer {
    /* Returns where to count the path's bytes, or null. */
    struct rail_traffic *(*path_up)(struct mesh_observer *, struct path_news);

    /* A path has failed, and its session has carried on. */
    void (*failed_over)(struct mesh_observer *, struct path_news, const char *why);

    uint64_t replays, replayed_bytes;
};

static inline void rail_count_sent(struct rail_traffic *traffic, size_t bytes)
{
    if (unlikely(traffic))
        traffic->sent += bytes;
}

static inline void rail_count_received(struct rail_traffic *traffic, size_t bytes)
{
    if (unlikely(traffic))
        traffic->received += bytes;
}
