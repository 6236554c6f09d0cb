/* What travels beside a payload, and who may receive it. */
#include "harness/traffic.h"

static const uint64_t DATA = 0xfedcba9876543210U;

enum { SEND_CALLS = 4, TAG = 7 };

static void send_by_every_call(struct node *node, bool tagged)
{
    struct request plain = {0}, with_data = {0};
    struct fid_ep *ep = node->ep;
    fi_addr_t to = node->peers[1];
    uint8_t *bytes = pattern_new(SMALL, 1);
    if (tagged) {
        post(node, fi_tinject(ep, bytes, SMALL, to, TAG));
        post(node, fi_tinjectdata(ep, bytes, SMALL, DATA, to, TAG));
        post(node, fi_tsend(ep, bytes, SMALL, NULL, to, TAG, &plain));
        post(node, fi_tsenddata(ep, bytes, SMALL, NULL, DATA, to, TAG, &with_data));
    } else {
        post(node, fi_inject(ep, bytes, SMALL, to));
        post(node, fi_injectdata(ep, bytes, SMALL, DATA, to));
        post(node, fi_send(ep, bytes, SMALL, NULL, to, &plain));
        post(node, fi_senddata(ep, bytes, SMALL, NULL, DATA, to, &with_data));
    }
    await(node, &plain);
    await(node, &with_data);
    guarded_free(bytes, SMALL);
}

static void receive_from_every_call(struct node *node, bool tagged)
{
    for (int call = 0; call < SEND_CALLS; call++) {
        struct request request = {0};
        uint8_t *bytes = blank_new(SMALL);
        if (tagged)
            post(node, fi_trecv(node->ep, bytes, SMALL, NULL, FI_ADDR_UNSPEC, TAG, 0, &request));
        else
            post(node, fi_recv(node->ep, bytes, SMALL, NULL, FI_ADDR_UNSPEC, &request));
        await(node, &request);
        pattern_check(bytes, SMALL, 1);
        check_equal(request.entry.flags & FI_REMOTE_CQ_DATA, call % 2 ? FI_REMOTE_CQ_DATA : 0);
        if (call % 2)
            check_equal(request.entry.data, DATA);
        guarded_free(bytes, SMALL);
    }
}

/* Untagged messages go first and are received last: the two kinds never match each other. */
TEST(every_call_delivers, .ranks = 2)
{
    struct node node = join(0);
    for (int i = 0; i < 2; i++) {
        if (rank == 0)
            send_by_every_call(&node, i == 1);
        else
            receive_from_every_call(&node, i == 0);
    }
    leave(&node);
}

TEST(tag_data_and_source_come_with_every_size, .ranks = 2)
{
    struct node node = join(.av_type = FI_AV_MAP);
    for (size_t i = 0; i < SIZE_CLASSES; i++) {
        struct request sent, received;
        size_t size = size_classes[i];
        uint8_t *out = pattern_new(size, i), *in = blank_new(size);
        start_send(&node, &sent, partner(), .bytes = out, .size = size, .tag = ~i, .data = DATA + i,
                   .flags = FI_REMOTE_CQ_DATA);
        start_recv(&node, &received, ANYONE, .bytes = in, .size = size, .ignore = UINT64_MAX);
        await(&node, &received);
        await(&node, &sent);
        check_equal(received.entry.tag, ~i);
        check_equal(received.entry.data, DATA + i);
        check_equal(received.source, node.peers[partner()]);
        guarded_free(out, size);
        guarded_free(in, size);
    }
    leave(&node);
}

TEST(inject_flag_frees_the_buffer_at_once, .ranks = 2)
{
    enum { COUNT = 1000 }; /* more than any ring holds */
    static struct request requests[COUNT];
    struct node node = join(0);
    uint8_t bytes[INJECT_SIZE];
    for (int i = 0; i < COUNT; i++) {
        if (rank == 0) {
            pattern_fill(bytes, sizeof bytes, i);
            start_send(&node, &requests[i], 1, .bytes = bytes, .size = sizeof bytes, .tag = i,
                       .flags = FI_INJECT);
        } else {
            recv_pattern(&node, 0, sizeof bytes, i);
        }
    }
    for (int i = 0; rank == 0 && i < COUNT; i++)
        await(&node, &requests[i]);
    leave(&node);
}

TEST(directed_receive_passes_over_other_senders, .ranks = 3)
{
    struct node node = join(0);
    for (int turn = 1; turn < ranks; turn++) {
        if (rank == turn) {
            send_pattern(&node, 0, SMALL + rank, TAG);
            send_marker(&node, 0);
        } else if (rank == 0) {
            recv_marker(&node, turn);
        }
        barrier();
    }
    if (rank == 0) {
        recv_pattern(&node, 2, SMALL + 2, TAG);
        recv_pattern(&node, 1, SMALL + 1, TAG);
    }
    leave(&node);
}

TEST(source_is_ignored_without_directed_receive, .ranks = 2)
{
    struct node node = join(.without_caps = FI_DIRECTED_RECV);
    send_pattern(&node, partner(), SMALL, TAG);
    recv_pattern(&node, rank, SMALL, TAG);
    leave(&node);
}

TEST(unknown_sender_can_be_inserted_later, .ranks = 2)
{
    struct node node = node_open((struct options){0});
    struct name names[RANKS_MAX];
    exchange_names(&node, names);
    if (rank == 0) {
        node.peers[1] = node_insert(&node, names[1]);
        send_pattern(&node, 1, SMALL, 1);
        send_pattern(&node, 1, 0, 2);
        send_pattern(&node, 1, 0, 3);
        recv_pattern(&node, 1, LARGE, 4);
    } else {
        struct request request;
        start_recv(&node, &request, ANYONE, .tag = 3);
        await(&node, &request);
        check_equal(request.source, FI_ADDR_NOTAVAIL);

        node.peers[0] = node_insert(&node, names[0]);
        recv_pattern(&node, 0, SMALL, 1);
        start_recv(&node, &request, ANYONE, .tag = 2);
        await(&node, &request);
        check_equal(request.source, node.peers[0]);
        send_pattern(&node, 0, LARGE, 4);
    }
    leave(&node);
}

TEST(all_ranks_connect_to_each_other_at_once, .ranks = RANKS_MAX)
{
    struct node node = join(0);
    for (size_t i = 0; i < SIZE_CLASSES; i++) {
        struct request requests[RANKS_MAX];
        size_t size = size_classes[i];
        uint8_t *bytes = pattern_new(size, rank);
        for (int to = 0; to < ranks; to++)
            start_send(&node, &requests[to], to, .bytes = bytes, .size = size, .tag = rank);
        for (int from = 0; from < ranks; from++)
            recv_pattern(&node, from, size, from);
        for (int to = 0; to < ranks; to++)
            await(&node, &requests[to]);
        guarded_free(bytes, size);
    }
    leave(&node);
}
