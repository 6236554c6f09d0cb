/* Registered memory that every rank can reach, and operations on it. */
#pragma once

#include "harness/traffic.h"

#define ONE_SIDED (FI_RMA | FI_ATOMIC)
#define COUNTED .extra_caps = ONE_SIDED | FI_RMA_EVENT | FI_TRIGGER, .counted = true
#define ALL_RIGHTS (FI_REMOTE_READ | FI_REMOTE_WRITE)

/* The longest transfer that stays in order, and one that takes the ways of large messages. */
enum { ORDERED_SIZE = 32 * KIB, BULK = 3 * MIB + 5, ATOMIC_SIZE = 4 * KIB };

struct place {
    int rank;
    uint64_t key, address;
};

/* Blank at first, aligned, and between guard bytes. */
struct window {
    struct fid_mr *mr;
    uint8_t *bytes;
    uint64_t *words; /* the same memory */
    size_t size;
    struct place places[RANKS_MAX];
};

/* All ranks call these. Each of them ends or begins with settle(). */
struct window window_open(struct node *node, size_t size, uint64_t rights);
struct window window_of_zeros(struct node *node, size_t words);
void window_close(struct node *node, struct window *window);
void leave_window(struct node *node, struct window *window);

/* For a rank that is left alone. */
void window_free(struct window *window);

/* A barrier that also orders this thread's use of a window with the helper thread's. */
void settle_ranks(struct node *node);
#define settle(node) HERE(settle_ranks(node))

/* The same, but a rank makes no call while it waits. */
void settle_idly(struct node *node);

struct place place_in(const struct window *window, int owner, size_t offset);

struct access {
    struct place place;
    void *bytes;
    size_t size;
    uint64_t flags, data;
};

/* Each takes the fields of an access after the request. */
void post_write(struct node *node, struct request *request, struct access access);
void post_read(struct node *node, struct request *request, struct access access);
#define start_write(node, request, ...) \
    HERE(post_write(node, request, (struct access){__VA_ARGS__}))
#define start_read(node, request, ...) HERE(post_read(node, request, (struct access){__VA_ARGS__}))

/* These block, and return the positive error or 0. A failed read must leave its buffer alone. */
int write_pattern(struct node *node, struct place place, size_t size, uint64_t seed);
int read_pattern(struct node *node, struct place place, size_t size, uint64_t seed);

/* Adds to a word, and fetches its old value if there is somewhere to put it. */
void start_add(struct node *node, struct request *request, struct place place,
               const uint64_t *amount, uint64_t *old);
uint64_t draw(struct node *node, struct place place);

void await_count(struct fid_cntr *counter, uint64_t count);
