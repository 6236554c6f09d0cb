/* Peek, claim, discard and cancel. */
#include "harness/traffic.h"

enum { TAG = 7, DATA = 42 };

static void check_absent(struct node *node, int from, uint64_t tag)
{
    struct request request;
    start_recv(node, &request, from, .tag = tag, .flags = FI_PEEK);
    check_equal(outcome(node, &request), FI_ENOMSG);
}

static void check_envelope(const struct node *node, const struct request *request, size_t size)
{
    check_equal(request->entry.len, size);
    check_equal(request->entry.tag, TAG);
    check_equal(request->entry.data, DATA);
    check_equal(request->source, node->peers[0]);
}

/* For each size, rank 0 sends one message. Its send must succeed whatever rank 1 does with it. */
static void for_each_size(void (*receive)(struct node *node, size_t size))
{
    struct node node = join(0);
    for (size_t i = 0; i < SIZE_CLASSES; i++) {
        size_t size = size_classes[i];
        step("%zu bytes", size);
        if (rank == 0) {
            struct request request;
            uint8_t *bytes = pattern_new(size, TAG);
            start_send(&node, &request, 1, .bytes = bytes, .size = size, .tag = TAG, .data = DATA,
                       .flags = FI_REMOTE_CQ_DATA);
            await(&node, &request);
            guarded_free(bytes, size);
        } else {
            receive(&node, size);
            check_absent(&node, ANYONE, TAG);
        }
        polling_barrier(&node);
    }
    swap_every_size_class(&node);
    leave(&node);
}

static void peek_twice_then_receive(struct node *node, size_t size)
{
    for (int i = 0; i < 2; i++) {
        struct request request;
        await_arrival(node, &request, TAG, 0);
        check_envelope(node, &request, size);
    }
    check_absent(node, 0, TAG + 1);
    check_absent(node, 1, TAG);
    recv_pattern(node, 0, size, TAG);
}

TEST(peek_leaves_the_message, .ranks = 2)
{
    for_each_size(peek_twice_then_receive);
}

static void claim_then_receive(struct node *node, size_t size)
{
    struct request claim, rival;
    await_arrival(node, &claim, TAG, FI_CLAIM);
    check_envelope(node, &claim, size);
    check_absent(node, ANYONE, TAG);
    start_recv(node, &rival, ANYONE, .tag = TAG);

    /* Open MPI passes an address that means nothing. */
    uint8_t *bytes = blank_new(size);
    start_recv(node, &claim, 1, .bytes = bytes, .size = size, .flags = FI_CLAIM);
    await(node, &claim);
    check_envelope(node, &claim, size);
    pattern_check(bytes, size, TAG);
    guarded_free(bytes, size);
    check_ok(fi_cancel(&node->ep->fid, &rival));
    check_equal(outcome(node, &rival), FI_ECANCELED);
}

TEST(claim_reserves_the_message, .ranks = 2)
{
    for_each_size(claim_then_receive);
}

static void discard_at_once(struct node *node, size_t size)
{
    struct request request;
    await_arrival(node, &request, TAG, FI_DISCARD);
    check_envelope(node, &request, size);
}

TEST(peek_can_discard, .ranks = 2)
{
    for_each_size(discard_at_once);
}

static void claim_then_discard(struct node *node, size_t size)
{
    struct request request;
    uint8_t *bytes = blank_new(size);
    await_arrival(node, &request, TAG, FI_CLAIM);
    start_recv(node, &request, ANYONE, .bytes = bytes, .size = size,
               .flags = FI_CLAIM | FI_DISCARD);
    await(node, &request);
    blank_check(bytes, size);
    guarded_free(bytes, size);
}

TEST(claim_can_discard, .ranks = 2)
{
    for_each_size(claim_then_discard);
}

TEST(cancel_takes_only_its_own_receive, .ranks = 2)
{
    struct node node = join(0);
    for (int untagged = 0; untagged < 2; untagged++) {
        struct request requests[3], sent;
        uint64_t values[3] = {0};
        for (int i = 0; i < 3; i++)
            start_recv(&node, &requests[i], partner(), .bytes = &values[i], .size = 8,
                       .untagged = untagged);
        check_ok(fi_cancel(&node.ep->fid, &requests[1]));
        check_equal(outcome(&node, &requests[1]), FI_ECANCELED);
        barrier();
        for (uint64_t value = 1; value <= 2; value++) {
            start_send(&node, &sent, partner(), .bytes = &value, .size = 8, .untagged = untagged);
            await(&node, &sent);
        }
        await(&node, &requests[0]);
        await(&node, &requests[2]);
        check(values[0] == 1 && values[1] == 0 && values[2] == 2);
        (void)fi_cancel(&node.ep->fid, &requests[0]); /* too late: no second completion */
        polling_barrier(&node);
        node_poll(&node);
    }
    leave(&node);
}
