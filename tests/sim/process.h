/* Simulated processes. Each runs a real worker with one endpoint, under an application that checks
 * all that the engine gives it. */
#pragma once

#include "engine/peer.h"
#include "network.h"

#define PEER_TIMEOUT (9 * SEC)

enum process_state { PROCESS_RUNNING, PROCESS_CLOSING, PROCESS_CLOSED, PROCESS_KILLED };

struct process {
    struct node node;
    struct heap heap;
    struct fiber *fiber;
    size_t index; /* in `processes` */
    char name[16];
    enum process_state state;

    struct worker *worker;
    struct mesh *mesh;
    struct endpoint *endpoint; /* null from the moment that it starts to close */
    struct address address;    /* of its latest endpoint */

    struct timer timer;
    uint64_t reaction; /* the longest that it takes to notice an event */
    uint64_t stopped_until;
    void (*call)(void *); /* that the application is making */
    void *argument;
    bool is_idle; /* outside the engine */
    bool watches_sockets;
    bool has_waited;   /* and so may have granted overdrafts */
    uint64_t received; /* messages */
    uint64_t blocks;   /* of the engine's code that it has run */

    struct contact **contacts; /* by index, and null until needed */
    size_t contact_count;
    struct list buffers; /* that the engine has been given */
    struct list regions;
};

/* What one process has to do with another. */
struct contact {
    struct process *self, *other;
    struct peer *peer; /* null unless the application holds its address */
    bool is_excused;   /* this side may lose the other, or has, and with it what was under way */
    bool has_lost, has_removed;
    bool said_gone, had_goodbye;
    struct stream *stream;    /* of messages to the other */
    struct exposure *counter; /* that it adds to, in the other's memory */
};

extern struct process *processes[];
extern size_t process_count;
extern struct process *running_process;

/* ---- process.c ---- */

void simulation_start(uint64_t seed);

/* Receives all that was sent, checks that nothing is left undone, and closes every process. */
void simulation_finish(void);

struct process *process_start(unsigned host, uint16_t port);

/* Whether its application could make a call now. */
bool process_is_free(const struct process *process);

static inline bool process_has_endpoint(const struct process *process, uint32_t id)
{
    return process->endpoint && process->address.endpoint == id;
}

/* Names the process for which the calls that follow are made, and has it poll afterwards. Those
 * calls must not block. */
void process_enter(struct process *process);

/* For a call that may block. Returns as soon as it does. */
void process_call(struct process *process, void (*call)(void *), void *argument);

/* From within the process. */
void process_sleep(struct process *process, uint64_t deadline, bool watches_sockets);

/* Whether the application waits for a completion, or computes. */
void process_set_waiting(struct process *process, bool is_waiting);

void process_replace_endpoint(struct process *process);
void process_close(struct process *process);
void process_kill(struct process *process);

/* ---- system.c ---- */

extern const struct clock simulated_clock;

struct process *process_at(const struct address *address);

/* ---- contact.c ---- */

struct contact *contact_between(struct process *self, struct process *other);

/* The other's present endpoint. False if memory has run out. */
bool contact_use(struct contact *contact, struct remote *remote);
void contact_remove(struct contact *contact);

/* The engine's side of it, whether the application holds it or not; or null. */
struct peer *contact_peer(const struct contact *contact);

bool contact_is_excused(struct contact *contact);
void contact_check_at_rest(struct contact *contact);

/* ---- buffers.c ---- */

enum { TRANSFER_MAX = 8 * MIB };

/* An application's memory. */
struct user_buffer {
    struct list link;
    size_t size;
    char bytes[];
};

void buffers_init(void);

/* Bytes that differ from number to number. */
const char *pattern_of(uint64_t number);

/* With `contents`, or blank for null. */
struct user_buffer *user_buffer_new(struct process *owner, const char *contents, size_t size);

/* In one piece or two. */
void user_buffer_describe(struct user_buffer *memory, struct buffer *buffer);

/* The engine has handed it back. It is overwritten at once, and watched for a while. */
void user_buffer_retire(struct user_buffer *memory);

void user_buffers_abandon(struct process *killed);
void user_buffers_finish(void);

/* ---- messages.c ---- */

enum { TAGS = 3 };

void messages_start(void);

/* `flags` are those of an operation, where OP_COPY means an inject. False if it was refused. */
bool message_send(struct contact *contact, unsigned tag, size_t size, uint32_t flags);

/* Posts a receive for the next message with that tag from the other, sent or not. */
void message_receive(struct contact *contact, unsigned tag, size_t size);

/* Posts receives for all with that tag that have been sent to this process, or to any for null. */
void messages_receive_sent(struct process *receiver, unsigned tag);
void messages_check_delivered(unsigned tag);

/* ---- accesses.c ---- */

enum access_kind { ACCESS_KIND_WRITE, ACCESS_KIND_READ, ACCESS_KIND_ADD };

void accesses_start(void);
void access_start(struct contact *contact, enum access_kind kind, size_t size);

/* From within the process, which is the argument, since they may block. */
void regions_revoke_one(void *argument);
void regions_revoke_all(struct process *process);

void accesses_check_complete(void);

/* ---- The modes ---- */

void run_seed(uint64_t seed);
void run_scenarios(void);
void run_scale(void);
