/* Registering memory, and what a region keeps out. */
#include "access/window.h"
#include "provider/deprecated.h"

#include <signal.h>
#include <string.h>

static const size_t sizes[] = {TINY, MIDDLE, LARGE};

TEST(every_registration_mode_works, .ranks = 2)
{
    static const int modes[] = {0,
                                FI_MR_BASIC,
                                FI_MR_SCALABLE,
                                FI_MR_VIRT_ADDR,
                                FI_MR_PROV_KEY,
                                FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_LOCAL};
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        step("mode %#x", modes[i]);
        struct node node = join(.extra_caps = ONE_SIDED, .mr_mode = modes[i]);
        check_equal(node.info->domain_attr->mr_mode & ~modes[i], 0);
        if (modes[i] == FI_MR_BASIC)
            check_equal(node.info->domain_attr->mr_mode, FI_MR_BASIC);
        struct window window = window_open(&node, TINY + SMALL, ALL_RIGHTS);
        check_ok(write_pattern(&node, place_in(&window, partner(), TINY), SMALL, rank));
        settle(&node);
        blank_check(window.bytes, TINY);
        pattern_check(window.bytes + TINY, SMALL, partner());
        leave_window(&node, &window);
    }
}

static int register_word(struct node *node, uint64_t *word, uint64_t key, struct fid_mr **mr)
{
    return fi_mr_reg(node->domain, word, sizeof *word, ALL_RIGHTS, 0, key, 0, mr, NULL);
}

TEST(a_key_names_one_region_at_a_time, .ranks = 1, .on = ONCE)
{
    const uint64_t key = UINT64_MAX - 1;
    struct node node = join(.extra_caps = ONE_SIDED);
    uint64_t words[2] = {10, 20};
    struct fid_mr *mr, *second;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        check_ok(register_word(&node, &words[i], key, &mr));
        check_equal(fi_mr_key(mr), key);
        check_equal(register_word(&node, &words[i], key, &second), -FI_ENOKEY);
        check_equal(draw(&node, (struct place){.key = key}), 10 * (i + 1));
        check_ok(fi_close(&mr->fid));
    }
    leave(&node);
}

TEST(a_region_keeps_its_domain_open, .ranks = 1, .on = ONCE)
{
    struct node node = node_open((struct options){.extra_caps = ONE_SIDED});
    struct fid_domain *domain;
    struct fid_mr *mr;
    uint64_t word;
    check_ok(fi_domain(node.fabric, node.info, &domain, NULL));
    check_ok(fi_mr_reg(domain, &word, sizeof word, ALL_RIGHTS, 0, 1, 0, &mr, NULL));
    check_equal(fi_close(&domain->fid), -FI_EBUSY);
    check_ok(fi_close(&mr->fid));
    check_ok(fi_close(&domain->fid));
    node_close(&node);
}

TEST(a_hundred_thousand_regions_stay_apart, .on = SHM | TCP_IPV4)
{
    enum { REGIONS = 100000, SAMPLING = 97, KEY_SHIFT = 32 }; /* poor keys for a poor hash */
    static uint64_t words[REGIONS];
    static struct fid_mr *regions[REGIONS];
    struct node node = join(.extra_caps = ONE_SIDED);
    for (uint64_t i = 0; i < REGIONS; i++) {
        words[i] = i;
        check_ok(register_word(&node, &words[i], i << KEY_SHIFT, &regions[i]));
    }
    settle(&node);
    for (uint64_t i = 0; i < REGIONS; i += SAMPLING)
        check_equal(draw(&node, (struct place){partner(), i << KEY_SHIFT, 0}), i);
    settle(&node);
    for (uint64_t i = 0; i < REGIONS; i++) {
        check_ok(fi_close(&regions[i]->fid));
        check_equal(words[i], i + (i % SAMPLING == 0));
    }
    leave(&node);
}

static int add_outcome(struct node *node, struct place place, bool fetches)
{
    struct request request;
    uint64_t one = 1, old;
    blank_fill(&old, sizeof old);
    start_add(node, &request, place, &one, fetches ? &old : NULL);
    int error = outcome(node, &request);
    blank_check(&old, sizeof old);
    return error;
}

static void check_all_refused(struct node *node, struct place place, int error)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        check_equal(write_pattern(node, place, sizes[i], 1), error);
        check_equal(read_pattern(node, place, sizes[i], 1), error);
    }
    check_equal(add_outcome(node, place, false), error);
    check_equal(add_outcome(node, place, true), error);
}

static void leave_untouched(struct node *node, struct window *window)
{
    settle(node);
    blank_check(window->bytes, window->size);
    swap_patterns(node, SMALL);
    leave_window(node, window);
}

TEST(a_wrong_key_touches_nothing, .ranks = 2)
{
    struct node node = join(.extra_caps = ONE_SIDED);
    struct window window = window_open(&node, LARGE, ALL_RIGHTS);
    struct place place = window.places[partner()];
    place.key ^= UINT64_C(1) << 40;
    check_all_refused(&node, place, FI_ENOKEY);
    leave_untouched(&node, &window);
}

TEST(a_wrong_range_touches_nothing, .ranks = 2)
{
    static const int modes[] = {0, FI_MR_BASIC};
    for (size_t m = 0; m < COUNT_OF(modes); m++) {
        struct node node = join(.extra_caps = ONE_SIDED, .mr_mode = modes[m]);
        struct window window = window_open(&node, LARGE, ALL_RIGHTS);
        const size_t offsets[] = {LARGE - TINY + 1, LARGE, -(size_t)1, -(size_t)TINY, SIZE_MAX / 2};
        for (size_t i = 0; i < COUNT_OF(offsets); i++) {
            step("mode %#x, offset %zu", modes[m], offsets[i]);
            check_all_refused(&node, place_in(&window, partner(), offsets[i]), FI_EACCES);
        }
        check_equal(write_pattern(&node, place_in(&window, partner(), 1), LARGE, 1), FI_EACCES);
        leave_untouched(&node, &window);
    }
}

TEST(a_missing_right_touches_nothing, .ranks = 2)
{
    struct node node = join(.extra_caps = ONE_SIDED);
    struct window local = window_open(&node, LARGE, FI_READ | FI_WRITE | FI_SEND | FI_RECV);
    struct window readable = window_open(&node, LARGE, FI_REMOTE_READ);
    struct window writable = window_open(&node, LARGE, FI_REMOTE_WRITE);
    check_all_refused(&node, local.places[partner()], FI_EACCES);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        check_equal(write_pattern(&node, readable.places[partner()], sizes[i], 1), FI_EACCES);
        check_equal(read_pattern(&node, writable.places[partner()], sizes[i], 1), FI_EACCES);
    }
    check_equal(add_outcome(&node, readable.places[partner()], false), FI_EACCES);
    check_equal(add_outcome(&node, readable.places[partner()], true), FI_EACCES);
    check_equal(add_outcome(&node, writable.places[partner()], true), FI_EACCES);
    settle(&node);
    blank_check(readable.bytes, LARGE);
    blank_check(writable.bytes, LARGE);
    window_close(&node, &readable);
    window_close(&node, &writable);
    leave_untouched(&node, &local);
}

TEST(a_refusal_fails_only_its_own_operation, .ranks = 2)
{
    enum { COUNT = 30 };
    struct node node = join(.extra_caps = ONE_SIDED);
    struct window window = window_of_zeros(&node, COUNT);
    struct request requests[COUNT];
    uint64_t one = 1;
    for (size_t i = 0; i < COUNT; i++) {
        struct place place = place_in(&window, partner(), i * sizeof one);
        place.key += i % 3 == 1;
        start_write(&node, &requests[i], place, &one, sizeof one, .flags = FI_DELIVERY_COMPLETE);
    }
    for (size_t i = 0; i < COUNT; i++)
        check_equal(outcome(&node, &requests[i]), i % 3 == 1 ? FI_ENOKEY : 0);
    settle(&node);
    for (size_t i = 0; i < COUNT; i++)
        check_equal(window.words[i], i % 3 != 1);
    leave_window(&node, &window);
}

/* The transfer may win the race. If it says so, all of its bytes must have come from the region. */
static void close_under_transfer(struct node *node, bool reads, int polls)
{
    enum { SIZE = 8 * MIB };
    struct window window = window_open(node, SIZE, ALL_RIGHTS);
    struct request request;
    uint8_t *bytes = pattern_new(SIZE, 1);
    pattern_fill(window.bytes, SIZE, 2);
    settle(node);
    if (rank == 0)
        (reads ? post_read : post_write)(
            node, &request,
            (struct access){window.places[1], bytes, SIZE, .flags = FI_DELIVERY_COMPLETE});
    barrier();
    if (rank == 1) {
        for (int i = 0; i < polls; i++)
            node_poll(node);
        check_ok(fi_close(&window.mr->fid));
        window.mr = NULL;
        blank_fill(window.bytes, SIZE);
    } else if (outcome(node, &request) == 0) {
        pattern_check(bytes, SIZE, reads ? 2 : 1);
    }
    settle(node);
    if (rank == 1)
        blank_check(window.bytes, SIZE);
    else
        check_equal(read_pattern(node, window.places[1], TINY, 0), FI_ENOKEY);
    guarded_free(bytes, SIZE);
    window_close(node, &window);
}

TEST(a_closed_region_is_left_alone_at_once, .ranks = 2)
{
    struct node node = join(.extra_caps = ONE_SIDED);
    swap_patterns(&node, LARGE);
    for (int round = 0; round < 6; round++) {
        step("round %d", round);
        close_under_transfer(&node, round % 2, round / 2 * 3);
    }
    swap_every_size_class(&node);
    leave(&node);
}

TEST(a_region_in_pieces_is_one_range, .ranks = 2)
{
    const struct place start = {.rank = partner(), .key = 1};
    struct node node = join(.extra_caps = ONE_SIDED);
    struct iovec pieces[] = {
        {blank_new(TINY + 3), TINY + 3}, {blank_new(LARGE), LARGE}, {blank_new(SMALL), SMALL}};
    size_t total = TINY + 3 + LARGE + SMALL;
    uint8_t *expected = pattern_new(total, 1), *next = expected;
    struct fid_mr *mr;
    check_ok(
        fi_mr_regv(node.domain, pieces, COUNT_OF(pieces), ALL_RIGHTS, 0, start.key, 0, &mr, NULL));
    settle(&node);
    const size_t lengths[] = {SMALL, MIDDLE, total};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        check_ok(write_pattern(&node, start, lengths[i], 1));
        check_ok(read_pattern(&node, start, lengths[i], 1));
    }
    check_equal(write_pattern(&node, start, total + 1, 2), FI_EACCES);
    settle(&node);
    check_ok(fi_close(&mr->fid));
    for (size_t i = 0; i < COUNT_OF(pieces); next += pieces[i++].iov_len) {
        check_ok(memcmp(pieces[i].iov_base, next, pieces[i].iov_len));
        guarded_free(pieces[i].iov_base, pieces[i].iov_len);
    }
    guarded_free(expected, total);
    leave(&node);
}

TEST(a_refused_inject_is_reported_at_its_initiator, .ranks = 2)
{
    struct node node = join(COUNTED);
    uint64_t word = 1;
    post(&node, fi_inject_write(node.ep, &word, sizeof word, node.peers[partner()], 0, 1));
    post(&node,
         fi_inject_atomic(node.ep, &word, 1, node.peers[partner()], 0, 1, FI_UINT64, FI_SUM));
    for (int i = 0; i < 2; i++)
        check_equal(next_completion(&node).entry.err, FI_ENOKEY);
    check_equal(fi_cntr_readerr(node.counters[WRITES]), 2);
    check_equal(fi_cntr_read(node.counters[WRITES]), 0);
    leave(&node);
}

TEST(a_dead_target_fails_what_is_pending, .may_log = true)
{
    struct node node = join(COUNTED);
    struct window window = window_open(&node, LARGE, ALL_RIGHTS);
    struct request requests[4];
    uint64_t one = 1, old;
    draw(&node, window.places[partner()]);
    settle(&node);
    if (rank == 1)
        expect_kill();
    pid_t stopped = stop_rank(1);
    uint8_t *bytes = blank_new(LARGE);
    start_add(&node, &requests[0], window.places[1], &one, &old);
    start_write(&node, &requests[1], window.places[1], bytes, LARGE, .flags = 0);
    start_read(&node, &requests[2], window.places[1], bytes, LARGE, .flags = 0);
    start_write(&node, &requests[3], window.places[1], bytes, TINY, .flags = FI_FENCE);
    check_ok(kill(stopped, SIGKILL));
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        check(outcome(&node, &requests[i]) != 0);
    check_equal(fi_cntr_readerr(node.counters[WRITES]), 2);
    check_equal(fi_cntr_readerr(node.counters[READS]), 2);
    guarded_free(bytes, LARGE);
    window_free(&window);
    node_close(&node);
}
