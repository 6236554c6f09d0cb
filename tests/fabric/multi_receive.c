/* Buffers that take many messages. */
#include "harness/traffic.h"

enum { PER_BUFFER = 5, BUFFERS = 2, MESSAGES = PER_BUFFER * BUFFERS };

struct inbox {
    struct request request;
    uint8_t *bytes;
    size_t size;
    int messages;
    bool released;
};

static void set_minimum(struct node *node, size_t minimum)
{
    check_ok(fi_setopt(&node->ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &minimum,
                       sizeof minimum));
}

static void post_inbox(struct node *node, struct inbox *inbox, size_t size, uint64_t flags)
{
    *inbox = (struct inbox){.bytes = blank_new(size), .size = size};
    start_recv(node, &inbox->request, ANYONE, .bytes = inbox->bytes, .size = size, .untagged = true,
               .flags = FI_MULTI_RECV | flags);
}

/* Each message carries its number as completion data. */
static void send_numbered(struct node *node, size_t size)
{
    struct request requests[MESSAGES];
    uint8_t *bytes[MESSAGES];
    for (int i = 0; i < MESSAGES; i++) {
        bytes[i] = pattern_new(size, i);
        start_send(node, &requests[i], 1, .bytes = bytes[i], .size = size, .data = i,
                   .untagged = true, .flags = FI_REMOTE_CQ_DATA);
    }
    send_marker(node, 1);
    for (int i = 0; i < MESSAGES; i++) {
        await(node, &requests[i]);
        guarded_free(bytes[i], size);
    }
}

static void take_entry(struct inbox *inboxes, struct fi_cq_err_entry entry, size_t size)
{
    struct inbox *inbox = entry.op_context;
    check_ok(entry.err);
    check(!inbox->released);
    if (entry.flags & FI_MULTI_RECV) {
        check_equal(entry.flags, FI_MULTI_RECV);
        check_equal(inbox->messages, PER_BUFFER);
        inbox->released = true;
        guarded_free(inbox->bytes, inbox->size);
        return;
    }
    check(inbox == &inboxes[entry.data / PER_BUFFER]);
    check(entry.buf == inbox->bytes + entry.data % PER_BUFFER * size);
    check_equal(entry.len, size);
    pattern_check(entry.buf, size, entry.data);
    inbox->messages++;
}

static void fill_inboxes(struct node *node, size_t size, bool unexpected)
{
    struct inbox inboxes[BUFFERS];
    set_minimum(node, size);
    if (unexpected) {
        barrier();
        recv_marker(node, 0);
    }
    for (int i = 0; i < BUFFERS; i++)
        post_inbox(node, &inboxes[i], (PER_BUFFER + 1) * size - 1, 0);
    if (!unexpected)
        barrier();
    for (int i = 0; i < MESSAGES + BUFFERS; i++)
        take_entry(inboxes, next_completion(node).entry, size);
    if (!unexpected)
        recv_marker(node, 0);
}

TEST(multi_receive_packs_messages_and_is_released_last, .ranks = 2)
{
    struct node node = join(0);
    for (int round = 0; round < 2 * SIZE_CLASSES; round++) {
        size_t size = round_up(size_classes[round / 2], 8);
        bool unexpected = round % 2;
        step("%zu bytes, %s", size, unexpected ? "unexpected" : "expected");
        if (rank == 0) {
            barrier();
            send_numbered(&node, size);
        } else {
            fill_inboxes(&node, size, unexpected);
        }
    }
    leave(&node);
}

TEST(release_notice_ignores_selective_completion, .ranks = 1, .on = ONCE)
{
    struct node node = join(.selective = true);
    struct inbox inbox;
    set_minimum(&node, TINY);
    post_inbox(&node, &inbox, TINY, 0);
    post(&node, fi_inject(node.ep, "payload", TINY, node.peers[0]));
    await(&node, &inbox.request);
    check_equal(inbox.request.entry.flags, FI_MULTI_RECV);
    guarded_free(inbox.bytes, inbox.size);
    leave(&node);
}

TEST(partly_filled_multi_receive_can_be_cancelled, .ranks = 1, .on = ONCE)
{
    struct node node = join(0);
    struct inbox inbox;
    set_minimum(&node, TINY);
    post_inbox(&node, &inbox, SMALL, 0);
    post(&node, fi_inject(node.ep, "payload", TINY, node.peers[0]));
    check_equal(next_completion(&node).entry.len, TINY);
    check_ok(fi_cancel(&node.ep->fid, &inbox.request));
    check_equal(outcome(&node, &inbox.request), FI_ECANCELED);

    post(&node, fi_inject(node.ep, "payload", TINY, node.peers[0]));
    send_marker(&node, 0);
    recv_marker(&node, 0);
    blank_check(inbox.bytes + TINY, SMALL - TINY);
    guarded_free(inbox.bytes, inbox.size);
    leave(&node);
}
