/* Checked traffic between two partners, to run while things go wrong. */
#pragma once

#include "harness/network.h"

enum { BURST = 8 };

/* The tests of this suite share the cores, so their ranks sleep while they wait. */
#define DOZING ((struct options){.dozes = true})

#define IN_THE_CLEAR "FI_WEFT_ENCRYPT=off"
#define ONE_RAIL "FI_WEFT_IFACE=rail1"
#define BOTH_RAILS "FI_WEFT_IFACE=rail*"

/* Messages of seeded sizes, each way at once. They share a tag, so their order is checked too. */
struct burst {
    struct message {
        struct request request;
        uint8_t *bytes;
        size_t size;
        uint64_t seed;
    } out[BURST], in[BURST];
};

/* Both partners call all of these. */
void burst_start(struct node *node, struct burst *burst);
void burst_finish(struct node *node, struct burst *burst);
void swap_burst(struct node *node);
bool both_agree(bool holds);

/* Goes on until the condition holds at both ends, leaving the cores mostly to other tests. */
#define soak_until(node, condition) \
    do                              \
        HERE(swap_burst(node));     \
    while (!both_agree(condition) && (sleep_ms(25), true))

/* As soak_until(), with small messages only, so that lanes fall idle and close. */
#define trickle_until(node, condition)   \
    do                                   \
        HERE(swap_patterns(node, TINY)); \
    while (!both_agree(condition) && (sleep_ms(25), true))

void soak_for(struct node *node, int64_t milliseconds);

/* Filters must see packets as a wire would carry them. */
struct node join_without_offload(void);

/* Connects the partners. Rank 1 sends nothing, so it has no send to be told the loss of. */
void meet_one_way(struct node *node);

/* Rank 0 runs the script while the other waits. */
void change_network(const char *script);

/* Rank 0 sends, and rank 1 receives. Returns how many bytes rank 0 sent on the interface. */
int64_t send_one_way(struct node *node, size_t size, int count, const char *interface);

/* Goes on until the interface has carried some more bulk data each way. */
void soak_until_used(struct node *node, const char *interface);
