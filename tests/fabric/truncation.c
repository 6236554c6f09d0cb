/* A short receive reports one error, stays inside its buffer, and leaves later messages whole. */
#include "harness/traffic.h"

enum { TAG = 7, NEXT_TAG = 8, DATA = 42 };

enum moment { BEFORE_ARRIVAL, DURING_ARRIVAL, AFTER_ARRIVAL };

static void send_too_much(struct node *node, size_t size)
{
    struct request request;
    uint8_t *bytes = pattern_new(size, TAG);
    barrier();
    start_send(node, &request, 1, .bytes = bytes, .size = size, .tag = TAG, .data = DATA,
               .flags = FI_REMOTE_CQ_DATA);
    send_marker(node, 1);
    send_pattern(node, 1, size, NEXT_TAG);
    await(node, &request);
    guarded_free(bytes, size);
}

static void receive_too_little(struct node *node, size_t size, size_t room, enum moment moment)
{
    struct request request;
    uint8_t *bytes = blank_new(size);
    if (moment != BEFORE_ARRIVAL)
        barrier();
    if (moment == DURING_ARRIVAL) /* the earliest sign of it */
        await_arrival(node, &request, TAG, 0);
    if (moment == AFTER_ARRIVAL)
        recv_marker(node, 0);
    start_recv(node, &request, 0, .bytes = bytes, .size = room, .tag = TAG);
    if (moment == BEFORE_ARRIVAL)
        barrier();

    check_equal(outcome(node, &request), FI_ETRUNC);
    check_equal(request.entry.len, room);
    check_equal(request.entry.olen, size - room);
    check_equal(request.entry.tag, TAG);
    check_equal(request.entry.data, DATA);
    pattern_check(bytes, room, TAG);
    if (moment != AFTER_ARRIVAL)
        recv_marker(node, 0);
    recv_pattern(node, 0, size, NEXT_TAG);
    blank_check(bytes + room, size - room);
    guarded_free(bytes, size);
}

static void truncate_every_size(enum moment moment)
{
    struct node node = join(0);
    for (size_t i = 0; i < SIZE_CLASSES; i++) {
        const size_t size = size_classes[i], rooms[] = {0, 1, size / 2, size - 1};
        for (size_t j = 0; j < COUNT_OF(rooms); j++) {
            step("%zu bytes into %zu", size, rooms[j]);
            if (rank == 0)
                send_too_much(&node, size);
            else
                receive_too_little(&node, size, rooms[j], moment);
        }
    }
    leave(&node);
}

TEST(truncation_posted_before_arrival, .ranks = 2)
{
    truncate_every_size(BEFORE_ARRIVAL);
}

TEST(truncation_posted_during_arrival, .ranks = 2)
{
    truncate_every_size(DURING_ARRIVAL);
}

TEST(truncation_posted_after_arrival, .ranks = 2)
{
    truncate_every_size(AFTER_ARRIVAL);
}
