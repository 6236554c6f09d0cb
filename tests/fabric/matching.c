/* Random sends, receives and cancellations match as they would in two plain lists. */
#include "harness/random.h"
#include "harness/traffic.h"

enum { TOTAL = 6000, ROUNDS = 12, SENDERS = 2, TAG_BITS = 11, NONE = -1, CANCELLED = -2 };

struct model_message {
    uint64_t tag;
    int sender;
    bool taken;
};

struct model_receive {
    struct request request;
    uint64_t tag, ignore;
    int sender;
    int expected, received; /* the numbers of messages */
};

static struct model_message messages[TOTAL];
static struct model_receive receives[2 * TOTAL];
static int message_count, receive_count;
static uint64_t state; /* every rank draws the same numbers */

static bool try_match(struct model_receive *receive, int number)
{
    struct model_message *message = &messages[number];
    if (message->taken || receive->expected != NONE ||
        ((receive->tag ^ message->tag) & ~receive->ignore) ||
        (receive->sender != ANYONE && receive->sender != message->sender))
        return false;
    message->taken = true;
    receive->expected = number;
    return true;
}

static void send_burst(struct node *node, int count)
{
    int sender = 1 + (int)random_below(&state, SENDERS);
    barrier();
    for (; count > 0 && message_count < TOTAL; count--) {
        int number = message_count++;
        uint64_t tag = random_below(&state, 1 << TAG_BITS);
        messages[number] = (struct model_message){tag, sender, false};
        if (rank == sender)
            post(node, fi_tinject(node->ep, &number, sizeof number, node->peers[0], tag));
        for (int i = 0; rank == 0 && i < receive_count && !try_match(&receives[i], number); i++)
            continue;
    }
    if (rank == sender)
        send_marker(node, 0);
    if (rank == 0)
        recv_marker(node, sender);
}

static void add_receive(struct node *node, int sender, uint64_t tag, uint64_t ignore)
{
    struct model_receive *receive = &receives[receive_count++];
    *receive = (struct model_receive){
        .tag = tag, .ignore = ignore, .sender = sender, .expected = NONE, .received = NONE};
    if (rank != 0)
        return;
    start_recv(node, &receive->request, sender, .bytes = &receive->received, .size = sizeof(int),
               .tag = tag, .ignore = ignore);
    for (int number = 0; number < message_count && !try_match(receive, number); number++)
        continue;
}

/* The masks are mostly narrow, so that the queues stay deep, and more than weft has indexes. */
static void receive_burst(struct node *node, int count)
{
    static const uint64_t masks[] = {0, 0, 0, 0, 1, 1, 2, 3, 0x10, 0x400, 0x0f, 0x7f0};
    for (; count > 0 && receive_count < TOTAL; count--) {
        int sender = (int)random_below(&state, SENDERS + 1);
        uint64_t tag = random_below(&state, 1 << TAG_BITS);
        uint64_t ignore = masks[random_below(&state, COUNT_OF(masks))];
        add_receive(node, sender ? sender : ANYONE, tag, ignore);
    }
}

static void cancel_if_unmatched(struct node *node, struct model_receive *receive)
{
    if (rank != 0 || receive->expected != NONE)
        return;
    check_ok(fi_cancel(&node->ep->fid, &receive->request));
    receive->expected = CANCELLED;
}

static void drain_and_compare(struct node *node)
{
    for (int i = 0; i < receive_count; i++)
        cancel_if_unmatched(node, &receives[i]);
    for (int number = 0; number < message_count; number++)
        if (!messages[number].taken)
            add_receive(node, ANYONE, 0, UINT64_MAX);
    for (int i = 0; i < receive_count; i++) {
        struct model_receive *receive = &receives[i];
        bool cancelled = receive->expected == CANCELLED;
        step("receive %d", i);
        check_equal(outcome(node, &receive->request), cancelled ? FI_ECANCELED : 0);
        check_equal(receive->received, cancelled ? NONE : receive->expected);
    }
}

static void follow_model(void (*head_start)(struct node *node, int count))
{
    struct node node = join(0);
    state = job_seed;
    head_start(&node, TOTAL / 2);
    for (int round = 0; round < ROUNDS; round++) {
        step("round %d", round);
        send_burst(&node, 1 + (int)random_below(&state, TOTAL / ROUNDS));
        receive_burst(&node, 1 + (int)random_below(&state, TOTAL / ROUNDS));
        for (int i = 0; i < 20; i++)
            cancel_if_unmatched(&node, &receives[random_below(&state, receive_count)]);
    }
    if (rank == 0)
        drain_and_compare(&node);
    leave(&node);
}

TEST(matching_follows_the_model_with_receives_ahead, .ranks = 1 + SENDERS)
{
    follow_model(receive_burst);
}

TEST(matching_follows_the_model_with_messages_ahead, .ranks = 1 + SENDERS)
{
    follow_model(send_burst);
}

TEST(small_messages_do_not_overtake_large_ones, .ranks = 2)
{
    enum { COUNT = 200 };
    static struct request requests[COUNT];
    struct node node = join(0);
    uint8_t *bytes = pattern_new(LARGE, 1);
    state = job_seed;
    for (int i = 0; i < COUNT; i++) {
        size_t size = 1 + random_below(&state, size_classes[random_below(&state, SIZE_CLASSES)]);
        step("message %d, of %zu bytes", i, size);
        if (rank == 0)
            start_send(&node, &requests[i], 1, .bytes = bytes, .size = size, .tag = 1);
        else
            recv_pattern(&node, 0, size, 1);
    }
    for (int i = 0; rank == 0 && i < COUNT; i++)
        await(&node, &requests[i]);
    guarded_free(bytes, LARGE);
    leave(&node);
}
