/* Reads and writes: their forms, their completions and their order. */
#include "access/window.h"

#include <sched.h>
#include <string.h>

#define ALL_ORDERS                                                                             \
    (FI_ORDER_RAR | FI_ORDER_RAW | FI_ORDER_RAS | FI_ORDER_WAR | FI_ORDER_WAW | FI_ORDER_WAS | \
     FI_ORDER_SAR | FI_ORDER_SAW)

static const size_t sizes[] = {0,
                               1,
                               TINY,
                               SMALL,
                               INJECT_SIZE - 1,
                               INJECT_SIZE,
                               INJECT_SIZE + 1,
                               ORDERED_SIZE - 1,
                               ORDERED_SIZE,
                               ORDERED_SIZE + 1,
                               300 * KIB,
                               BULK};

enum form { PLAIN, VECTOR, MESSAGE, FORMS };

/* Uneven pieces, one of them empty, which lie in memory in reverse order. */
static void scatter(struct iovec pieces[IOV_LIMIT], uint8_t *bytes, size_t size)
{
    const size_t lengths[IOV_LIMIT] = {size / 7, 0, size / 2, size - size / 7 - size / 2};
    for (size_t i = 0; i < IOV_LIMIT; i++) {
        size -= lengths[i];
        pieces[i] = (struct iovec){bytes + size, lengths[i]};
    }
}

static void transfer(struct node *node, enum form form, bool reads, const struct iovec *pieces,
                     struct place at, size_t size)
{
    struct request request = {0};
    fi_addr_t to = node->peers[at.rank];
    struct fi_rma_iov far = {at.address, size, at.key};
    struct fi_msg_rma message = {pieces, NULL, IOV_LIMIT, to, &far, 1, &request, 0};
    if (form == MESSAGE)
        post(node, (reads ? fi_readmsg : fi_writemsg)(node->ep, &message, FI_DELIVERY_COMPLETE));
    else if (form == VECTOR)
        post(node, (reads ? fi_readv : fi_writev)(node->ep, pieces, NULL, IOV_LIMIT, to, at.address,
                                                  at.key, &request));
    else if (reads)
        post(node,
             fi_read(node->ep, pieces->iov_base, size, NULL, to, at.address, at.key, &request));
    else
        post(node,
             fi_write(node->ep, pieces->iov_base, size, NULL, to, at.address, at.key, &request));
    await(node, &request);
    check_equal(request.entry.flags, FI_RMA | (reads ? FI_READ : FI_WRITE));
}

static void copy_pieces(const struct iovec pieces[IOV_LIMIT], uint8_t *flat, bool gathers)
{
    for (size_t i = 0; i < IOV_LIMIT; flat += pieces[i++].iov_len)
        memcpy(gathers ? flat : pieces[i].iov_base, gathers ? pieces[i].iov_base : flat,
               pieces[i].iov_len);
}

static void write_and_read_back(struct node *node, struct window *window, int target,
                                enum form form, size_t size)
{
    enum { OFFSET = 3 };
    uint8_t *bytes = blank_new(size), *flat = pattern_new(size, size + form);
    struct iovec pieces[IOV_LIMIT] = {{bytes, size}, {bytes, 0}, {bytes, 0}, {bytes, 0}};
    if (form != PLAIN)
        scatter(pieces, bytes, size);
    copy_pieces(pieces, flat, false);
    transfer(node, form, false, pieces, place_in(window, target, OFFSET), size);
    blank_fill(bytes, size);
    transfer(node, form, true, pieces, place_in(window, target, OFFSET), size);
    copy_pieces(pieces, flat, true);
    pattern_check(flat, size, size + form);

    settle(node);
    blank_check(window->bytes, OFFSET);
    pattern_check(window->bytes + OFFSET, size, size + form);
    blank_check(window->bytes + OFFSET + size, SMALL);
    blank_fill(window->bytes + OFFSET, size);
    settle(node);
    guarded_free(bytes, size);
    guarded_free(flat, size);
}

static void try_every_form_and_size(int target)
{
    struct node node = join(.extra_caps = ONE_SIDED, .op_flags = FI_DELIVERY_COMPLETE);
    struct window window = window_open(&node, BULK + 2 * SMALL, ALL_RIGHTS);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        for (enum form form = 0; form < FORMS; form++) {
            step("%zu bytes in form %d", sizes[i], form);
            write_and_read_back(&node, &window, target, form, sizes[i]);
        }
    }
    leave_window(&node, &window);
}

TEST(every_form_and_size_is_written_and_read, .ranks = 2)
{
    try_every_form_and_size(partner());
}

TEST(a_rank_writes_and_reads_its_own_memory, .ranks = 1, .on = SHM | TCP_LOCAL)
{
    try_every_form_and_size(rank);
}

TEST(injected_writes_free_their_buffer_at_once, .ranks = 2)
{
    enum { COUNT = 600 };
    struct node node = join(.extra_caps = ONE_SIDED | FI_FENCE);
    struct window window = window_open(&node, COUNT * INJECT_SIZE, ALL_RIGHTS);
    struct request last;
    uint8_t bytes[INJECT_SIZE];
    for (size_t i = 0; i < COUNT; i++) {
        struct place at = place_in(&window, partner(), i * INJECT_SIZE);
        pattern_fill(bytes, sizeof bytes, i);
        if (i < COUNT - 1)
            post(&node, fi_inject_write(node.ep, bytes, sizeof bytes, node.peers[at.rank],
                                        at.address, at.key));
        else
            start_write(&node, &last, at, bytes, sizeof bytes,
                        .flags = FI_INJECT | FI_FENCE | FI_DELIVERY_COMPLETE);
        blank_fill(bytes, sizeof bytes);
    }
    await(&node, &last);
    settle(&node);
    for (size_t i = 0; i < COUNT; i++)
        pattern_check(window.bytes + i * INJECT_SIZE, INJECT_SIZE, i);
    leave_window(&node, &window);
}

TEST(every_completion_level_frees_the_buffer, .ranks = 2)
{
    static const uint64_t levels[] = {0, FI_INJECT_COMPLETE, FI_TRANSMIT_COMPLETE,
                                      FI_DELIVERY_COMPLETE};
    struct node node = join(.extra_caps = ONE_SIDED | FI_FENCE);
    struct window window = window_open(&node, LARGE, ALL_RIGHTS);
    struct request request;
    uint8_t *bytes = blank_new(LARGE);
    for (size_t i = 0; i < COUNT_OF(levels) * SIZE_CLASSES; i++) {
        size_t size = size_classes[i % SIZE_CLASSES];
        pattern_fill(bytes, size, i);
        start_write(&node, &request, window.places[partner()], bytes, size,
                    .flags = levels[i / SIZE_CLASSES]);
        await(&node, &request);
        blank_fill(bytes, size);
        start_read(&node, &request, window.places[partner()], bytes, size, .flags = FI_FENCE);
        await(&node, &request);
        pattern_check(bytes, size, i);
    }
    guarded_free(bytes, LARGE);
    leave_window(&node, &window);
}

static void write_with_data(struct node *node, struct place at, size_t size, uint64_t data)
{
    struct request request = {0};
    uint8_t *bytes = pattern_new(size, data);
    fi_addr_t to = node->peers[at.rank];
    if (size == TINY || size == INJECT_SIZE) {
        post(node, fi_inject_writedata(node->ep, bytes, size, data, to, at.address, at.key));
    } else {
        post(node,
             fi_writedata(node->ep, bytes, size, NULL, data, to, at.address, at.key, &request));
        await(node, &request);
    }
    guarded_free(bytes, size);
}

TEST(completion_data_follows_the_last_byte, .ranks = 2)
{
    struct node node = join(.extra_caps = ONE_SIDED);
    struct window window = window_open(&node, BULK, ALL_RIGHTS);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        step("%zu bytes", sizes[i]);
        if (rank == 0) {
            write_with_data(&node, window.places[1], sizes[i], ~i);
        } else {
            struct completion got = next_completion(&node);
            pattern_check(window.bytes, sizes[i], ~i);
            check_ok(got.entry.err);
            check_equal(got.entry.flags, FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA);
            check_equal(got.entry.data, ~i);
            check_equal(got.entry.len, sizes[i]);
            check_equal(got.source, node.peers[0]);
            check(!got.entry.op_context);
        }
        settle(&node);
    }
    leave_window(&node, &window);
}

TEST(a_fenced_message_follows_long_writes, .ranks = 2)
{
    enum { WRITES_AT_ONCE = 3 };
    struct node node = join(.extra_caps = ONE_SIDED | FI_FENCE);
    struct window window = window_open(&node, WRITES_AT_ONCE * BULK, ALL_RIGHTS);
    struct request writes[WRITES_AT_ONCE], fenced, later;
    uint8_t *bytes = pattern_new(BULK, 1);
    for (size_t i = 0; i < WRITES_AT_ONCE; i++)
        start_write(&node, &writes[i], place_in(&window, partner(), i * BULK), bytes, BULK,
                    .flags = 0);
    start_send(&node, &fenced, partner(), .tag = 1, .flags = FI_FENCE);
    start_send(&node, &later, partner(), .tag = 2);

    recv_pattern(&node, partner(), 0, 1 + rank); /* the fence holds later messages, too */
    for (size_t i = WRITES_AT_ONCE; i-- > 0;)
        pattern_check(window.bytes + i * BULK, BULK, 1);
    recv_pattern(&node, partner(), 0, 1 + partner());
    for (size_t i = 0; i < WRITES_AT_ONCE; i++)
        await(&node, &writes[i]);
    await(&node, &fenced);
    await(&node, &later);
    guarded_free(bytes, BULK);
    leave_window(&node, &window);
}

/* Writes and reads of one place alternate, all under way at once. */
static void check_alternation(struct node *node, struct window *window, size_t size, uint64_t flags)
{
    enum { PAIRS = 4 };
    struct request writes[PAIRS], reads[PAIRS];
    uint8_t *out[PAIRS], *in[PAIRS];
    step("%zu bytes", size);
    for (size_t i = 0; i < PAIRS; i++) {
        out[i] = pattern_new(size, size + i);
        in[i] = blank_new(size);
    }
    for (size_t i = 0; i < PAIRS; i++) {
        start_write(node, &writes[i], window->places[partner()], out[i], size, .flags = flags);
        start_read(node, &reads[i], window->places[partner()], in[i], size, .flags = flags);
    }
    for (size_t i = 0; i < PAIRS; i++) {
        await(node, &writes[i]);
        await(node, &reads[i]);
        pattern_check(in[i], size, size + i);
        guarded_free(out[i], size);
        guarded_free(in[i], size);
    }
}

TEST(fences_order_long_reads_and_writes, .ranks = 2)
{
    struct node node = join(.extra_caps = ONE_SIDED | FI_FENCE);
    struct window window = window_open(&node, LARGE, ALL_RIGHTS);
    check_alternation(&node, &window, LARGE, FI_FENCE);
    leave_window(&node, &window);
}

TEST(reads_and_writes_keep_the_advertised_order, .ranks = 2)
{
    struct node node = join(.extra_caps = ONE_SIDED, .extra_order = ALL_ORDERS);
    struct window window = window_open(&node, BULK, ALL_RIGHTS);
    const struct fi_ep_attr *limits = node.info->ep_attr;
    size_t limit = min_u64(limits->max_order_raw_size,
                           min_u64(limits->max_order_war_size, limits->max_order_waw_size));
    check_at_least(min_u64(limit, BULK), ORDERED_SIZE);
    for (size_t i = 0; i < COUNT_OF(sizes) && sizes[i] <= limit; i++)
        check_alternation(&node, &window, sizes[i], 0);
    leave_window(&node, &window);
}

TEST(a_message_follows_a_write_of_any_size_if_asked_to, .ranks = 2)
{
    struct node node = join(.extra_caps = ONE_SIDED, .extra_order = FI_ORDER_SAW);
    struct window window = window_open(&node, BULK, ALL_RIGHTS);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct request request;
        uint8_t *bytes = pattern_new(sizes[i], i);
        step("%zu bytes", sizes[i]);
        start_write(&node, &request, window.places[partner()], bytes, sizes[i], .flags = 0);
        send_marker(&node, partner());
        recv_marker(&node, partner());
        pattern_check(window.bytes, sizes[i], i);
        await(&node, &request);
        guarded_free(bytes, sizes[i]);
        settle(&node);
    }
    leave_window(&node, &window);
}

TEST(a_target_need_make_no_call, .ranks = 2)
{
    struct node node = join(.extra_caps = ONE_SIDED);
    struct window window = window_of_zeros(&node, 1 + BULK / sizeof(uint64_t) + 1);
    struct place data = place_in(&window, 1, sizeof(uint64_t));
    for (size_t i = 0; rank == 0 && i < COUNT_OF(sizes); i++) {
        check_ok(write_pattern(&node, data, sizes[i], sizes[i]));
        check_ok(read_pattern(&node, data, sizes[i], sizes[i]));
        check_equal(draw(&node, window.places[1]), i);
    }
    settle_idly(&node);
    if (rank == 1)
        pattern_check(&window.words[1], BULK, BULK);
    leave_window(&node, &window);
}

/* The target takes each flag as soon as any of it shows. ThreadSanitizer reports any other than an
 * atomic store, however lucky its timing. */
TEST(a_short_write_shows_whole_and_once, .ranks = 2)
{
    enum { ROUNDS = 40 };
    struct node node = join(.extra_caps = ONE_SIDED);
    struct window window = window_of_zeros(&node, 1);
    for (int round = 0; round < ROUNDS; round++) {
        size_t size = (size_t)1 << round % 4;
        uint64_t flag = 0, seen = 0;
        memset(&flag, 0xff, size);
        if (rank == 0) {
            struct request request;
            start_write(&node, &request, window.places[1], &flag, size,
                        .flags = FI_DELIVERY_COMPLETE);
            await(&node, &request);
        } else {
            while (!(seen = __atomic_exchange_n(window.words, 0, __ATOMIC_ACQ_REL)))
                sched_yield();
            check_equal(seen, flag);
        }
        barrier();
        check_equal(__atomic_load_n(window.words, __ATOMIC_ACQUIRE), 0);
        barrier();
    }
    leave_window(&node, &window);
}

TEST(transfers_past_the_limits_are_refused, .ranks = 1, .on = ONCE)
{
    static uint8_t bytes[INJECT_SIZE + 1];
    struct node node = join(.extra_caps = ONE_SIDED);
    struct iovec pieces[IOV_LIMIT + 1] = {{bytes, 1}};
    struct fi_rma_iov far[2] = {{.len = 1}};
    struct fi_msg_rma message = {pieces, NULL, 1, node.peers[0], far, 2, NULL, 0};
    check_equal(node.info->tx_attr->rma_iov_limit, 1);
    check_equal(fi_writemsg(node.ep, &message, 0), -FI_EINVAL);
    check_equal(fi_readmsg(node.ep, &message, 0), -FI_EINVAL);
    check_equal(fi_writev(node.ep, pieces, NULL, IOV_LIMIT + 1, node.peers[0], 0, 0, NULL),
                -FI_EINVAL);
    check_equal(fi_inject_write(node.ep, bytes, sizeof bytes, node.peers[0], 0, 0), -FI_EMSGSIZE);
    check_equal(fi_read(node.ep, bytes, 1, NULL, node.peers[0] + 1, 0, 0, NULL), -FI_EINVAL);
    leave(&node);
}

/* As Charm++ does. */
TEST(an_endpoint_that_asked_only_to_be_read_can_read, .on = SHM | TCP_IPV4)
{
    struct node node = join(.extra_caps = FI_RMA | FI_REMOTE_READ);
    struct window window = window_open(&node, SMALL, ALL_RIGHTS);
    struct place place = place_in(&window, partner(), 0);
    pattern_fill(window.bytes, SMALL, rank);
    settle(&node);
    check_ok(read_pattern(&node, place, SMALL, partner()));
    check_equal(write_pattern(&node, place, SMALL, 2), FI_EACCES); /* no right is added */
    leave_window(&node, &window);
}

/* The target makes no call until it has heard that the accesses are over. */
TEST(accesses_overtake_messages_that_wait_for_room,
     .settings = {"FI_WEFT_TUNE=unexpected_budget=64KiB"})
{
    enum { COUNT = 200 };
    static struct request sends[COUNT];
    struct node node = join(.extra_caps = ONE_SIDED);
    struct window window = window_open(&node, BULK, ALL_RIGHTS);
    uint8_t *message = pattern_new(SMALL, 0);
    settle_idly(&node);
    if (rank == 1) {
        for (int i = 0; i < COUNT; i++)
            start_send(&node, &sends[i], 0, .bytes = message, .size = SMALL);
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            check_ok(write_pattern(&node, place_in(&window, 0, 0), sizes[i], i));
            check_ok(read_pattern(&node, place_in(&window, 0, 0), sizes[i], i));
        }
        check(!sends[COUNT - 1].done);
    }
    barrier();
    for (int i = 0; i < COUNT; i++) {
        if (rank == 1)
            await(&node, &sends[i]);
        else
            recv_pattern(&node, 1, SMALL, 0);
    }
    guarded_free(message, SMALL);
    leave_window(&node, &window);
}
