/* Every size arrives exactly, in one piece or several. */
#include "harness/traffic.h"

#include <string.h>

enum { LARGEST = 8 * MIB, SLACK = 16 };

enum arrival { EXPECTED, UNEXPECTED };

/* From rank 0 to the last rank, which may be the same. */
static void pass_message(struct node *node, struct transfer out, uint8_t *in, enum arrival arrival)
{
    struct request sent, received;
    const int last = ranks - 1;
    struct transfer room = {
        .bytes = in, .size = out.size + SLACK, .tag = out.tag, .untagged = out.untagged};
    if (rank == last) {
        blank_fill(in, room.size);
        if (arrival == EXPECTED)
            post_recv(node, &received, 0, room);
    }
    barrier();
    if (rank == 0) {
        pattern_fill(out.bytes, out.size, out.tag);
        post_send(node, &sent, last, out);
        send_marker(node, last);
    }
    if (rank == last) {
        recv_marker(node, 0);
        if (arrival == UNEXPECTED)
            post_recv(node, &received, 0, room);
        await(node, &received);
        check_equal(received.entry.len, out.size);
        check_equal(received.entry.flags, FI_RECV | (out.untagged ? FI_MSG : FI_TAGGED));
        pattern_check(in, out.size, out.tag);
        blank_check(in + out.size, SLACK);
    }
    if (rank == 0) {
        await(node, &sent);
        check_equal(sent.entry.flags, FI_SEND | (out.untagged ? FI_MSG : FI_TAGGED));
    }
}

static void pass_every_size(enum arrival arrival)
{
    struct node node = join(0);
    uint8_t *out = blank_new(LARGEST + 1), *in = blank_new(LARGEST + 1 + SLACK);
    for (size_t power = 1; power <= LARGEST; power *= 2) {
        for (size_t size = power - 1; size <= power + 1; size++) {
            step("%zu bytes", size);
            pass_message(&node, (struct transfer){.bytes = out, .size = size, .tag = size}, in,
                         arrival);
            pass_message(
                &node,
                (struct transfer){.bytes = out, .size = size, .tag = ~size, .untagged = true}, in,
                arrival);
        }
    }
    guarded_free(out, LARGEST + 1);
    guarded_free(in, LARGEST + 1 + SLACK);
    leave(&node);
}

TEST(every_size_expected, .ranks = 2)
{
    pass_every_size(EXPECTED);
}

TEST(every_size_unexpected, .ranks = 2)
{
    pass_every_size(UNEXPECTED);
}

TEST(every_size_to_self, .ranks = 1, .on = SHM | SHM_NO_CMA | TCP_LOCAL)
{
    pass_every_size(EXPECTED);
    pass_every_size(UNEXPECTED);
}

/* Headers shift the boundaries of cells and frames away from the powers of two. */
TEST(every_injectable_size, .ranks = 2)
{
    struct node node = join(0);
    uint8_t bytes[INJECT_SIZE + 1] = {0};
    for (size_t size = 0; size <= INJECT_SIZE; size++) {
        step("%zu bytes", size);
        if (rank == 0) {
            pattern_fill(bytes, size, size);
            post(&node, fi_tinject(node.ep, bytes, size, node.peers[1], size));
            blank_fill(bytes, size);
        } else {
            recv_pattern(&node, 0, size, size);
        }
    }
    check_equal(fi_tinject(node.ep, bytes, sizeof bytes, node.peers[partner()], 0), -FI_EMSGSIZE);
    check_equal(fi_inject(node.ep, bytes, sizeof bytes, node.peers[partner()]), -FI_EMSGSIZE);
    leave(&node);
}

/* The two sides cut a message in different places, and each has an empty piece. */
static void cut_in_pieces(struct iovec pieces[IOV_LIMIT], const uint8_t *whole, size_t size)
{
    const size_t cuts[2][IOV_LIMIT + 1] = {{0, 1, 1, size / 2, size},
                                           {0, size / 3, size - 1, size - 1, size}};
    for (size_t i = 0; i < IOV_LIMIT; i++) {
        size_t start = cuts[rank][i], length = cuts[rank][i + 1] - start;
        pieces[i] = (struct iovec){blank_new(length), length};
        if (rank == 0)
            memcpy(pieces[i].iov_base, whole + start, length);
    }
}

static void pass_pieces(struct node *node, size_t size, enum arrival arrival)
{
    struct request request = {0};
    struct iovec pieces[IOV_LIMIT];
    uint8_t *whole = pattern_new(size, size);
    cut_in_pieces(pieces, whole, size);
    if (rank == 0) {
        barrier();
        post(node, fi_tsendv(node->ep, pieces, NULL, IOV_LIMIT, node->peers[1], 7, &request));
    } else {
        struct request peek;
        if (arrival == UNEXPECTED) {
            barrier();
            await_arrival(node, &peek, 7, 0);
        }
        post(node, fi_trecvv(node->ep, pieces, NULL, IOV_LIMIT, node->peers[0], 7, 0, &request));
        if (arrival == EXPECTED)
            barrier();
    }
    await(node, &request);
    for (size_t i = 0, offset = 0; i < IOV_LIMIT; offset += pieces[i++].iov_len) {
        check_ok(memcmp(pieces[i].iov_base, whole + offset, pieces[i].iov_len));
        guarded_free(pieces[i].iov_base, pieces[i].iov_len);
    }
    guarded_free(whole, size);
}

TEST(pieces_are_gathered_and_scattered, .ranks = 2)
{
    struct node node = join(0);
    for (size_t i = 0; i < SIZE_CLASSES; i++) {
        step("%zu bytes", size_classes[i]);
        pass_pieces(&node, size_classes[i], EXPECTED);
        pass_pieces(&node, size_classes[i], UNEXPECTED);
    }
    leave(&node);
}

TEST(too_many_pieces_are_refused, .ranks = 1, .on = ONCE)
{
    struct node node = join(0);
    struct request request;
    struct iovec pieces[IOV_LIMIT + 1] = {0};
    const size_t count = COUNT_OF(pieces);
    check_equal(fi_sendv(node.ep, pieces, NULL, count, 0, &request), -FI_EINVAL);
    check_equal(fi_recvv(node.ep, pieces, NULL, count, 0, &request), -FI_EINVAL);
    check_equal(fi_tsendv(node.ep, pieces, NULL, count, 0, 0, &request), -FI_EINVAL);
    check_equal(fi_trecvv(node.ep, pieces, NULL, count, 0, 0, 0, &request), -FI_EINVAL);
    node_close(&node);
}
