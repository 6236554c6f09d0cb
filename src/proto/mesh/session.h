/* The mesh's own structures.
 *
 * A session with a peer outlives its connections. The engine's frames form one numbered stream of
 * bytes each way, which travels on one connection at a time. When that connection fails, the sender
 * goes back to the last acknowledged position on another, and the receiver skips what it has
 * already taken: no agreement is needed, and a straggler on the old connection does no harm. Bulk
 * chunks use every connection.
 *
 * A rail is the one connection on a pair of interfaces that may carry the stream. Lanes are further
 * connections beside it, for the chunks of the side that dialled them. A session lives by its rails
 * alone. */
#pragma once

#include "base/clock.h"
#include "base/map.h"
#include "base/pool.h"
#include "base/tuning.h"
#include "proto/mesh/mesh.h"
#include "proto/mesh/replay.h"
#include "proto/record.h"

enum {
    REPLAY_WINDOW = 2 * MIB, /* unacknowledged bytes at which a session to a near peer stops */
    STAGED_BYTES = 4 * MIB,  /* in one write; 1 MiB costs a third of the rate */
    DROPS_MAX = 4,
    NO_ROUTE = -1,
    READ_BUFFER_SIZE = 256 * KIB,
    /* For records. Both stay in a core's cache, and the second has room in front for part of one.
     */
    SEAL_BUFFER_SIZE = 260 * KIB,
    OPEN_BUFFER_SIZE = 68 * KIB + READ_BUFFER_SIZE,
};

#define LOOPBACK_LINK UINT32_MAX /* all ways to a peer on this host are one rail */

struct dial_back {
    bool is_needed;       /* the short address omits a network, and is not known to work */
    bool is_proven;       /* a dial has got through from an address that it omits */
    struct list expected; /* the addresses of peers yet to be dialled */
    uint64_t due;
};

/* Of descriptors. */
struct shortage {
    uint64_t until;            /* no lanes or further rails are opened before this */
    uint64_t since, failed_at; /* the first and the last dial that failed since one succeeded */
    uint64_t retry_at;
};

struct mesh {
    struct mesh_config config;
    struct public_id id;
    struct map sessions; /* by the first word of the peer's id */
    uint64_t sessions_opened;
    struct mesh_observer *observer; /* or null */

    struct list dirty; /* sessions with something to write */
    bool urgent;
    struct list ticking; /* sessions that need the tick */
    uint64_t last_tick;

    struct list connected; /* sessions, the least recently used first */
    struct list suspended; /* likewise */
    struct shortage shortage;

    struct list unauthenticated; /* accepted connections, oldest first */
    size_t unauthenticated_count;
    struct list closed_connections, closed_sessions; /* freed by the next flush */

    bool is_demoted[HOST_IPS_MAX]; /* its last dial was not answered in time: try it later */
    struct {
        uint32_t link;
        char host[HOST_NAME_SIZE];
        uint64_t time;
    } last_fault; /* the ranks of a host share their rails: one line does for all */
    uint64_t next_refusal_warning, next_link_test;
    struct dial_back dial_back;
    uint32_t interfaces_version;
    bool has_warned_of_black_hole;

    size_t lanes;            /* of all sessions, whoever dialled */
    struct map lane_choices; /* what was found best for each host and interface */
    struct {
        uint64_t next_at, pause;
        uint64_t round_trip; /* that led to the last */
    } probe_pacing;          /* one at a time, since most find nothing */

    struct block_cache blocks;
    struct pool chunks;
    char *seal_buffer, *open_buffer; /* null unless it encrypts */
    char *read_buffer; /* shared: a connection keeps only the start of an incomplete frame */
};

/* One pair of a local and a remote address, and what dialling it last gave. */
struct route {
    struct interface remote; /* with link 0 until the peer has introduced itself */
    int local;               /* an index into the mesh's interfaces, or SOURCE_OWN */
    int score;
    bool dialling, worked;
    uint8_t verdict; /* of a refused handshake, with error ECONNABORTED */
    int error;
    unsigned failures;
    uint64_t retry_at;
    uint64_t stalled_at;  /* when a connection on it last went silent, or 0 */
    unsigned corruptions; /* records that were not authentic, up to the last one's time */
    uint64_t corrupted_at;
    uint16_t segment_max; /* 0 unless full packets have been found not to pass */
};

enum connection_state {
    CONNECTION_CONNECTING,
    CONNECTION_AWAITING_HELLO,
    CONNECTION_AWAITING_CHALLENGE,
    CONNECTION_AWAITING_INTRODUCTION,
    CONNECTION_ANSWERING, /* the acceptor is writing its introduction */
    CONNECTION_READY,
    CONNECTION_RETIRED, /* only read, until the peer has heard so and closes it */
    CONNECTION_CLOSED,
};

struct PACKED ack_frame {
    struct frame frame;
    struct wire_ack ack;
};

struct PACKED count_frame {
    struct frame frame;
    struct wire_count count;
};

struct PACKED chunk_frame {
    struct frame frame;
    struct wire_chunk chunk;
};

/* Part of a transfer, from when a connection takes it until the peer's receipt. */
struct chunk {
    struct list link;
    struct chunk_frame header;
    struct transfer *source; /* null once that is closed, and in a probe */
    char *copy;              /* of the payload, while a generic or closed source is being written */
    uint64_t sent_at;
    bool duplicated; /* another connection has it too */
};

/* What a connection is writing, in this order. It plans again only when all of it has gone. */
struct outbound {
    char control[sizeof(struct ack_frame) + (1 + DROPS_MAX) * sizeof(struct count_frame)];
    size_t control_at, control_end;
    char *extra; /* whole frames, or the rest of some, that the replay buffer does not hold */
    size_t extra_at, extra_end;
    uint64_t frames_at, frames_end;
    struct list staged; /* chunks */
    size_t chunk_at;    /* bytes written of the first */
};

struct inbound {
    bool has_position;
    uint64_t position; /* of the next engine frame on this connection */
    char *partial;     /* the start of a frame: points at `short_partial` if it fits */
    size_t partial_size;
    char short_partial[sizeof(struct chunk_frame)];

    struct transfer *sink; /* of the chunk being read, or null to discard it */
    uint64_t chunk_start, chunk_at, chunk_end;
    bool chunk_wants_receipt;
    uint64_t chunks, chunks_reported;
};

/* A rail's lanes as they stand. */
struct lane_tally {
    unsigned ready, dialling;
    uint64_t delivered; /* by the rail and the ready lanes */
};

/* At one end of a sample. */
struct lane_counters {
    unsigned lanes;
    uint64_t bulk_time, delivered;
    uint64_t link_sent; /* by the whole interface, or 0 if it was not read */
};

/* In bytes per nanosecond. */
struct throughput {
    double own;  /* of a rail and its lanes */
    double link; /* of the whole interface, or 0 if unknown */
};

/* What a rail knows of its need for lanes. */
struct lanes {
    uint64_t shared_until; /* frames have lately had to share the rail with chunks */
    uint64_t retry_at;
    double rate; /* of the last sample, however old, or 0 */
    struct lane_counters sample_start;
    struct throughput last_sample; /* with as many lanes as now, or zeros */

    unsigned trying;          /* 0 unless a search is under way */
    struct throughput single; /* with one connection, when the search began */
    double best_gain;
};

struct leftover {
    char *bytes; /* null if there is none */
    size_t at, end;
};

struct encryption {
    struct ciphers ciphers;
    struct leftover unsent,
        partial;       /* sealed bytes that the socket did not take; part of a record */
    uint64_t answers;  /* a sum that changes with each acknowledgement and receipt */
    uint64_t probe_at; /* 0 while it awaits none, and NEVER once it has probed */
};

struct connection {
    struct socket socket;
    enum connection_state state;
    struct list link; /* in its session, among the unauthenticated, or among the closed */
    struct mesh *mesh;
    struct session *session;
    struct handshake *handshake;   /* until it is ready */
    struct encryption *encryption; /* or null */
    uint64_t id;                   /* the same at both ends */
    uint64_t since;                /* of this state */
    bool dialled;
    bool is_lane;
    bool is_draining; /* a lane that closes once its chunks have arrived */
    bool is_obsolete; /* its addresses are no longer paired: it serves until it is replaced */
    int route;
    int local; /* as in a route */
    struct ip remote_ip;
    uint32_t local_link, remote_link;

    struct rail_traffic *traffic; /* the observer's, or null */
    struct outbound out;
    struct inbound in;
    bool ack_due;
    int broken;       /* why a write failed: read to the end, and write no more */
    bool has_unacked; /* the far kernel may not have all that was written */
    bool suspect;
    bool drop_told; /* it is retired, and word of that is on its way */
    bool saw_fin;   /* the far kernel has closed it in good order */
    uint64_t silent_since;
    struct socket_health health; /* when last checked */
    uint32_t interfaces_told;    /* the version that the peer has had on this connection */
    uint64_t avoided_until;      /* probes have found it slow */
    struct {
        uint64_t sent_at, took;
    } probe;
    struct lanes lanes;

    struct list in_flight; /* chunks written and not yet receipted */
    size_t load;           /* their bytes, and those of the staged */
    uint64_t receipts;
    uint64_t busy_since, timed_bytes, timed_ns, timed_at; /* a fading measure of its rate */
};

enum session_state { SESSION_OPEN, SESSION_FINISHING, SESSION_CLOSED };

struct session {
    struct channel channel;
    struct mesh *mesh;
    enum session_state state;
    bool is_unclaimed; /* a dial-back that has had no answer: the engine does not know of it */
    struct list dirty_link, tick_link;

    struct replay replay;
    uint64_t acknowledged;      /* by the peer */
    size_t window;              /* unacknowledged bytes at which it stops taking frames */
    struct connection *ordered; /* carries the stream */
    bool must_resume;
    uint64_t pushed_end; /* of the stream, when it was last written */

    uint64_t taken, taken_reported; /* of the peer's stream */
    unsigned ticks_unreported;

    struct list sources;      /* with bytes that no chunk covers yet */
    struct list resend_queue; /* chunks whose connection has failed */
    size_t bulk_waiting;      /* the bytes of both */
    size_t open_sources, open_sinks;
    size_t started_sources;
    uint64_t bulk_time, bulk_since; /* for which there were any, and since when there are */
    uint64_t lanes_wanted_until;
    size_t bulk_ahead; /* the most on their rail as frames were written, since the last tick */

    struct list connections;
    size_t rail_count;                   /* ready */
    size_t lanes_out, lanes_in;          /* ready, and dialled by this side or by the peer */
    struct count_frame drops[DROPS_MAX]; /* to tell the peer */
    size_t drop_count;

    struct address address;
    struct public_id id;
    uint64_t number, peer_number;
    char host[HOST_NAME_SIZE];
    int rank;

    bool is_suspended;      /* it has no connection, and needs none */
    bool was_suspended;     /* at some time */
    bool awaits_descriptor; /* to dial with */
    bool has_dialled;       /* this side has been seen to get through */
    struct {
        struct list link;          /* among the connected or the suspended, if either */
        uint64_t at, stream_total; /* when it was put last there, and both streams' length then */
    } use;

    struct route *routes;
    size_t route_count;
    uint32_t peer_interfaces_version;
    uint64_t rails_wanted_from, rails_wanted_until;
    uint64_t bulk_seen; /* since the other rails were last asked for */
    uint64_t disconnected_for, refused_for, unanswered_for, finishing_for;
    bool saw_fin; /* a rail was closed in good order, and no other has been seen to work since */
    struct {
        int error;
        char rail[INTERFACE_NAME_SIZE];
        uint32_t link, speed;
        struct ip remote_ip;
        uint64_t at, round_trip;
        unsigned ticks;
    } fault; /* to log once it is clear that the session survives */
    struct {
        uint64_t since, lasted; /* 0 unless a rail has failed and nothing has arrived since */
        uint64_t failed_at;
        unsigned failed_connections; /* of those that came up meanwhile */
        unsigned silences;           /* among them and the first */
        bool is_hopeless;
    } stall;
    struct {
        unsigned slow_ticks;
        const struct connection *current; /* the ordered rail, or null unless probing */
        uint64_t opened_at, round_at, lead;
        size_t backlog; /* ahead of its probe */
    } probing;
    int failure; /* found where no event may be raised */
};

static inline struct session *session_of(const struct channel *channel)
{
    return CONTAINER_OF(channel, struct session, channel);
}

static inline struct connection *connection_at(const struct list *link)
{
    return CONTAINER_OF(link, struct connection, link);
}

static inline uint64_t mesh_now(const struct mesh *mesh)
{
    return mesh->config.network->now(mesh->config.network);
}

/* The side with the lower id settles what both must agree on. */
static inline bool session_leads(const struct session *session)
{
    return memcmp(&session->mesh->id, &session->id, sizeof session->id) < 0;
}

static inline bool connection_works(const struct connection *connection)
{
    return connection->state == CONNECTION_READY && !connection->suspect && !connection->broken;
}

/* Whether it is a rail that works. */
static inline bool is_working_rail(const struct connection *connection)
{
    return connection_works(connection) && !connection->is_lane;
}

/* Whether this side's chunks have more than one connection to choose from. */
static inline bool session_is_striped(const struct session *session)
{
    return session->rail_count + session->lanes_out > 1;
}

static inline bool session_has_bulk(const struct session *session)
{
    return session->bulk_waiting > 0;
}

static inline bool session_has_undelivered(const struct session *session)
{
    return session->replay.end != session->acknowledged || session->started_sources > 0;
}

static inline bool descriptors_are_short(const struct mesh *mesh)
{
    return mesh_now(mesh) < mesh->shortage.until;
}

static inline void session_mark_dirty(struct session *session)
{
    list_append_once(&session->mesh->dirty, &session->dirty_link);
}

/* session.c */
struct session *session_open(struct mesh *mesh, const struct address *address);
void session_schedule_tick(struct session *session);
void session_end(struct session *session, int error, const char *why);
void session_fail_later(struct session *session, int error);
void session_trim(struct session *session);
bool session_flush(struct session *session);
void session_tick(struct session *session, uint64_t now, uint64_t elapsed);

/* connection.c */
struct connection *connection_new(struct mesh *mesh);
/* For one that never had a socket, or null. */
void connection_discard(struct connection *connection);

void connection_set_local(struct connection *connection, int local);
void connection_want_write(struct connection *connection, bool wanted);
const struct socket_health *connection_check(struct connection *connection);
void connection_withdraw(struct connection *connection);
void connection_close(struct connection *connection);
void connection_failed(struct connection *connection, int error);

/* handshake.c */
int handshake_start(struct connection *connection);
void handshake_end(struct connection *connection);
bool handshake_continue(struct connection *connection);
void unauthenticated_forget(struct mesh *mesh, struct public_id id);
void unauthenticated_tick(struct mesh *mesh, uint64_t now);

/* routes.c */
void routes_add(struct session *session, const struct interface *remotes, size_t count);
void routes_add_published(struct session *session, const struct ip_list *more);
void routes_update(struct session *session, uint32_t version, const struct interface *remotes,
                   size_t count);
void routes_renumber(struct session *session, const int *new_locals);
bool routes_span_links(const struct session *session);
int routes_find(const struct session *session, int local, struct ip remote);
void routes_describe(const struct session *session, char *text, size_t size);
int interface_with_ip(const struct mesh *mesh, struct ip ip);
uint32_t interface_link(const struct mesh *mesh, int local);
const char *interface_name(const struct mesh *mesh, int local);

/* dial.c */
enum dial_kind { DIAL_RAIL, DIAL_RAIL_FROM_RESERVE, DIAL_LANE };
int dial_route(struct session *session, struct route *route, enum dial_kind kind);
void route_back_off(struct session *session, struct route *route);
void dial_give_up(struct session *session, int error, const char *summary);
void dial_more(struct session *session, uint64_t now);
void dial_succeeded(struct connection *connection);
void dial_failed(struct connection *connection, int error, enum verdict verdict);
bool dial_tick(struct session *session, uint64_t now, uint64_t elapsed);

/* dial_back.c */
void dial_back_open(struct mesh *mesh);
void dial_back_close(struct mesh *mesh);
void dial_back_note_connection(const struct connection *connection);
void dial_back_cancel(struct mesh *mesh, struct public_id id);
bool dial_back_claim(struct session *session);
uint64_t dial_back_deadline(const struct mesh *mesh);
void dial_back_tick(struct mesh *mesh, uint64_t now);

/* rails.c */
void rails_add(struct connection *connection);
void rails_remove(struct connection *connection, int error);
void rails_abandon(struct connection *connection, int error);
void rails_retire(struct connection *connection);
void rails_update(struct session *session);
void rails_move_stream(struct session *session, struct connection *connection);
void rails_want_all(struct session *session, uint64_t delay);
void rails_on_drop(struct connection *via, uint64_t id, bool fault);
void rails_on_resume(struct connection *connection);
bool has_working_rail(const struct session *session);
bool rails_tick(struct session *session, uint64_t now);

/* encryption.c */

/* Null if memory has run out. */
struct encryption *encryption_new(void);
void encryption_free(struct encryption *encryption);

/* As the network's write. It may take nothing, and send only what is left of the last. */
ssize_t encryption_write(struct connection *connection, struct iovec *pieces, size_t count);

/* As the network's read, but it hands what is authentic to connection_take(). */
ssize_t encryption_read(struct connection *connection, bool *was_full);

/* Either end has found a record on it that is not authentic. */
void encryption_note_damage(struct connection *connection);
unsigned route_recent_corruptions(const struct session *session, const struct route *route);

bool encryption_tick(struct connection *connection, uint64_t now);

/* It keeps corrupting data, and the session can do without it. */
bool route_is_shunned(const struct session *session, const struct route *route);

static inline bool has_unsent_records(const struct connection *connection)
{
    return unlikely(connection->encryption) && connection->encryption->unsent.bytes;
}

/* fault.c */
void fault_note(struct connection *connection, int error);
bool fault_is_unconfirmed(const struct session *session);
void fault_count_replay(const struct session *session, uint64_t bytes);
void fault_tick(struct session *session, uint64_t now);

/* stall.c */
void stall_note_failure(struct connection *connection, int error);
void stall_note_silence(struct connection *connection);
bool stall_is_repeated(const struct session *session);
void stall_give_up(struct session *session);
void stall_on_refusal(struct session *session);
bool stall_tick(struct session *session, uint64_t now, uint64_t elapsed);

static inline void stall_end(struct session *session)
{
    memset(&session->stall, 0, sizeof session->stall);
}

/* probe.c */
void probe_on_receipt(struct connection *connection);
bool probe_tick(struct session *session, uint64_t now, bool stream_in_use);

/* lanes.c */
bool lanes_have_room(const struct mesh *mesh);
void lanes_add(struct connection *lane);
void lanes_remove(struct connection *lane);
bool lanes_carry_chunks(const struct connection *rail);
double lanes_rate(const struct connection *rail);
void lanes_note_frames(const struct connection *rail);
void lanes_source_started(struct session *session);
void lanes_source_closed(struct session *session);
bool lanes_tick(struct session *session, uint64_t now);

/* lane_search.c */
unsigned lane_search_tick(struct connection *rail, struct lane_tally tally, uint64_t now);
void lane_search_pause(struct connection *rail);
void lane_search_forget_hosts(struct mesh *mesh);

/* suspend.c */
void suspend_note_rail(struct session *session);
void suspend_note_use(struct session *session, uint64_t now);
void suspend_end_if_needed(struct session *session);
void suspend_on_frame(struct connection *connection);
int suspend_others_and_dial(struct session *session, struct route *route, uint64_t now);
uint64_t suspend_deadline(const struct mesh *mesh);
void suspend_tick(struct mesh *mesh, uint64_t now);

/* reader.c, writer.c */
bool connection_read(struct connection *connection);

/* Where up to SEALED_MAX bytes that have arrived can be put; the second call parses them. */
char *connection_room(const struct connection *connection);
void connection_take(struct connection *connection, size_t size);
void connection_stop_reading(struct connection *connection);
bool connection_write(struct connection *connection);
bool connection_has_unwritten(const struct connection *connection);
void connection_write_last(struct connection *connection, enum frame_type type);
bool connection_detach_frames(struct connection *connection);

/* stripe.c */
void stripe_stage(struct connection *connection);
bool stripe_stage_probe(struct connection *connection, size_t size);
void stripe_start_sharing(struct session *session);
void stripe_fail_source(struct connection *connection);
bool stripe_on_receipt(struct connection *connection, uint64_t chunks);
void stripe_release_connection(struct connection *connection);
void stripe_note_bulk(struct session *session, size_t size, uint64_t delay);
double stripe_rate(const struct connection *connection);
void stripe_source_open(struct channel *, struct transfer *, struct transfer_hint *);
int stripe_source_start(struct channel *, struct transfer *, const struct transfer_hint *);
void stripe_source_close(struct channel *, struct transfer *);

static inline struct chunk *chunk_at(const struct list *link)
{
    return CONTAINER_OF(link, struct chunk, link);
}

static inline size_t chunk_size(const struct chunk *chunk)
{
    return chunk->header.frame.size - sizeof(struct wire_chunk);
}

static inline bool chunk_is_probe(const struct chunk *chunk)
{
    return chunk->header.chunk.id == 0;
}

/* sink.c */
void sink_fail(struct connection *connection);
bool sink_begin_chunk(struct connection *connection, struct chunk_frame header);
void sink_end_chunk(struct connection *connection);
int sink_open(struct channel *, struct transfer *, struct transfer_hint *);
void sink_close(struct channel *, struct transfer *);
