/* The mesh: one worker's TCP sessions, with their handshakes, replay, striping and failover.
 *
 * It makes no system call and reads no clock. Sockets and time come through `struct network`,
 * which src/transport/tcp implements for real and the tests' simulator in memory. */
#pragma once

#include "proto/handshake.h"
#include "proto/mesh/observer.h"

#include <sys/types.h>

struct mesh;

/* What the network keeps in each connection. */
struct socket {
    void *handle;
    bool wants_write;     /* report it with mesh_writable() as well as with mesh_readable() */
    uint16_t segment_max; /* to dial with, for both directions, or 0 for the route's own */
    bool may_use_reserve; /* the dial may take a descriptor of those left to the application */
};

struct socket_health {
    bool silent;                 /* the far kernel is not answering what was sent */
    bool drained;                /* the far kernel has everything that was written */
    uint64_t round_trip;         /* the shortest seen */
    uint64_t recent_round_trip;  /* with queues, and with acknowledgements that were held back */
    uint64_t delivered, backlog; /* bytes that the far kernel has, and has yet to get */
    uint64_t quiet_for;          /* since the far kernel was last heard */
};

/* Where this host's routing table would send an address, if not by one of its interfaces. */
enum { SOURCE_NONE = -1, SOURCE_OWN = -2 };

/* Calls never block. They return a negative errno, with -EAGAIN for "not now". */
struct network {
    /* `from` is null for an address of this host. The socket starts with `wants_write`. */
    int (*dial)(struct network *, struct socket *, const struct interface *from, struct ip to,
                uint16_t port);
    ssize_t (*read)(struct network *, struct socket *, const struct iovec *, size_t count);
    ssize_t (*write)(struct network *, struct socket *, const struct iovec *, size_t count);
    void (*interest_changed)(struct network *, struct socket *);
    void (*close)(struct network *, struct socket *);
    struct socket_health (*health)(struct network *, struct socket *);
    int (*source_for)(struct network *, struct ip to); /* an index into the interfaces */
    uint64_t (*now)(struct network *);
    void (*random)(struct network *, void *bytes, size_t size);
    /* Null, or a write that may go on reading the pieces whose bits are set after it returns. */
    ssize_t (*write_zero_copy)(struct network *, struct socket *, const struct iovec *,
                               size_t count, uint64_t zero_copy);
    /* Null, or the bytes that all processes have sent on an interface; 0 if that is unknown. */
    uint64_t (*link_sent)(struct network *, uint32_t link);
};

struct mesh_config {
    struct network *network;
    const struct channel_events *events;
    void *context; /* for events->admit */
    struct address address;
    struct key job_key;
    enum cipher_kind cipher; /* to dial with; CIPHER_NONE unless it encrypts */
    bool answers_lookups;    /* tells its address, token and all, to whoever holds the job key */
    uint64_t peer_timeout;
    char host[HOST_NAME_SIZE];
    int rank; /* this process's number in its job, or negative */
    size_t interface_count;
    struct interface interfaces[HOST_IPS_MAX]; /* in the order in which to publish them */
    char interface_names[HOST_IPS_MAX][INTERFACE_NAME_SIZE];
};

struct mesh *mesh_open(const struct mesh_config *config);

/* Before its first connection. The observer must outlive the mesh. */
void mesh_observe(struct mesh *mesh, struct mesh_observer *observer);

/* The host's addresses have changed: takes the interfaces of `config`. Not from an event. */
void mesh_set_interfaces(struct mesh *mesh, const struct mesh_config *config);

/* Every channel must have been closed. */
void mesh_close(struct mesh *mesh);

/* Frames may be committed at once, unless the address is named: that channel only looks it up.
 * `more` may be null. Returns null if memory has run out. */
struct channel *mesh_connect(struct mesh *mesh, const struct address *address,
                             const struct ip_list *more);

/* That peer may call, knowing only this worker's short address. If that might not lead here, the
 * mesh dials it before long, and raises `admit` once it answers. */
void mesh_expect(struct mesh *mesh, const struct address *address);

/* False while too many connections are unauthenticated: leave the rest in the queue. */
bool mesh_can_accept(const struct mesh *mesh);

/* Null if memory has run out, and the handle is then still the caller's. */
struct socket *mesh_accept(struct mesh *mesh, void *handle, struct ip local, struct ip remote);

/* Frees a descriptor by closing an accepted connection that has sent nothing. */
void mesh_evict_unauthenticated(struct mesh *mesh);

/* Frees descriptors by suspending the session that has been idle for longest. False if none is. */
bool mesh_close_idle(struct mesh *mesh);

/* A closed socket stays valid, and is ignored, until the next mesh_flush(). Reading returns true
 * if there was anything to read. */
bool mesh_readable(struct socket *socket);
void mesh_writable(struct socket *socket);

/* Writes what is waiting. True if it wrote anything. Not from an event. */
bool mesh_flush(struct mesh *mesh);

/* session_push() for every session. */
void mesh_push(struct mesh *mesh);

/* Whether a flush has work to do, and whether some of that should not wait for the next poll. */
bool mesh_is_dirty(const struct mesh *mesh);
bool mesh_is_urgent(const struct mesh *mesh);

/* Timers. The deadline is NEVER in a mesh with no timer running. */
uint64_t mesh_deadline(const struct mesh *mesh);
void mesh_tick(struct mesh *mesh);

/* ---- Sending on a channel ---- */

/* Room for a body, or null while too much awaits acknowledgement. */
void *session_reserve(struct channel *channel, size_t size);

/* Queues the frame for the next flush. */
void session_commit(struct channel *channel, struct frame frame);

/* Writes the queued frames now. It raises no event, and is not called from one. */
void session_push(struct channel *channel);

/* After a push: whether the socket had no room for it all. The second call tries that socket again,
 * without waiting for the network to report room. */
bool session_is_blocked(const struct channel *channel);
void session_push_again(struct channel *channel);

/* It has no connection to write on. */
bool session_is_dialling(const struct channel *channel);

/* Bytes of frames that have yet to be written. */
size_t session_unwritten(const struct channel *channel);

/* Someone is waiting for what was committed: it goes at the end of this poll. */
void session_urge(struct channel *channel);

/* Bytes of frames that the peer has yet to acknowledge. */
size_t session_in_flight(const struct channel *channel);

/* Whether no path to it works. One whose kernel takes the call is not out of reach. */
bool session_outage(const struct channel *channel, struct outage *outage);

/* As the peer calls itself, or empty before it has answered. */
const char *session_host(const struct channel *channel);

/* Its number in its job. Negative if it has none, or has yet to answer. */
int session_rank(const struct channel *channel);
