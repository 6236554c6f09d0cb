/* Messages and their completions. This is the header that tests include. */
#pragma once

#include "harness/bytes.h"
#include "harness/node.h"
#include "harness/process.h"

enum { ANYONE = -1 };

/* One size for each way in which a message may travel. */
enum { TINY = 8, SMALL = 1000, MIDDLE = 24 * KIB + 1, LARGE = MIB + 3, SIZE_CLASSES = 4 };
extern const size_t size_classes[SIZE_CLASSES];

/* An entry of a completion queue, successful or not. */
struct completion {
    struct fi_cq_err_entry entry;
    fi_addr_t source;
};

/* The context of an operation. Polling fills it in, and fails the test if it does so twice. */
struct request {
    struct fi_context2 context;
    struct fi_cq_err_entry entry;
    fi_addr_t source;
    atomic_bool done;
};

struct transfer {
    void *bytes;
    size_t size;
    uint64_t tag, ignore, data, flags;
    bool untagged;
};

/* For tests that look at entries themselves. The first is false if there is none. */
bool read_completion(struct node *node, struct completion *completion);
struct completion next_completion(struct node *node);

/* Completes the requests of whatever has finished. */
void node_poll(void *node);
void node_poll_for(struct node *node, int64_t milliseconds);
#define polling_barrier(node) HERE(barrier_calling(node_poll, node))

/* Returns the positive error, or 0. */
int request_wait(struct node *node, struct request *request);
#define outcome(node, request) HERE(request_wait(node, request))
#define await(node, request) check_ok(outcome(node, request))

/* Makes a libfabric call until it has room. */
#define post(node, call)                           \
    do {                                           \
        ssize_t posted;                            \
        while ((posted = (call)) == -FI_EAGAIN)    \
            (void)fi_cq_read((node)->cq, NULL, 0); \
        check_ok(posted);                          \
    } while (0)

/* Each takes the fields of a transfer after the rank. */
void post_send(struct node *node, struct request *request, int to, struct transfer transfer);
void post_recv(struct node *node, struct request *request, int from, struct transfer transfer);
#define start_send(node, request, to, ...) \
    HERE(post_send(node, request, to, (struct transfer){__VA_ARGS__}))
#define start_recv(node, request, from, ...) \
    HERE(post_recv(node, request, from, (struct transfer){__VA_ARGS__}))

/* Peeks until a message with that tag has arrived. `flags` may claim or discard it. */
void await_arrival(struct node *node, struct request *request, uint64_t tag, uint64_t flags);

/* Blocking transfers of a pattern that follows from the tag. */
void send_pattern(struct node *node, int to, size_t size, uint64_t tag);
void recv_pattern(struct node *node, int from, size_t size, uint64_t tag);

/* Both partners call these: a pattern goes each way at once. */
void swap_patterns(struct node *node, size_t size);
void swap_every_size_class(struct node *node);

/* Messages stay in order, so a marker's arrival shows that earlier ones have been seen. */
void send_marker(struct node *node, int to);
void recv_marker(struct node *node, int from);
