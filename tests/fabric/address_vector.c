/* Address vectors. */
#include "harness/random.h"
#include "harness/traffic.h"

#include <string.h>

static void check_lookup(struct node *node, fi_addr_t address, struct name expected)
{
    struct name found;
    size_t size = sizeof found;
    check_ok(fi_av_lookup(node->av, address, &found, &size));
    check_equal(size, sizeof found);
    check_ok(memcmp(&found, &expected, size));
}

TEST(table_counts_from_zero_in_order_of_insertion, .ranks = 4, .on = ONCE)
{
    struct node node = node_open((struct options){.av_type = FI_AV_TABLE});
    struct name names[RANKS_MAX];
    exchange_names(&node, names);
    uint8_t *unaligned = blank_new(3 * sizeof *names);
    memcpy(unaligned, names, 3 * sizeof *names);
    check_equal(fi_av_insert(node.av, unaligned, 3, NULL, 0, NULL), 3);
    guarded_free(unaligned, 3 * sizeof *names);
    check_equal(node_insert(&node, names[3]), 3);
    for (int i = 0; i < ranks; i++) {
        check_lookup(&node, i, names[i]);
        node.peers[i] = i;
    }
    swap_patterns(&node, SMALL);
    leave(&node);
}

TEST(table_hands_out_its_lowest_free_index, .ranks = 1, .on = ONCE)
{
    enum { SPAN = 100, STEPS = 5000 };
    struct node node = node_open((struct options){.av_type = FI_AV_TABLE});
    bool used[SPAN + 1] = {false};
    uint64_t state = job_seed;
    for (int i = 0; i < STEPS; i++) {
        fi_addr_t index = random_below(&state, SPAN);
        if (used[index]) {
            check_ok(fi_av_remove(node.av, &index, 1, 0));
        } else {
            for (index = 0; used[index];)
                index++;
            check_equal(node_insert(&node, node_name(&node)), index);
        }
        used[index] = !used[index];
    }
    node_close(&node);
}

static void remove_and_insert_again(enum fi_av_type type)
{
    struct node node = node_open((struct options){.av_type = type});
    struct name names[RANKS_MAX];
    exchange_names(&node, names);
    for (int round = 0; round < 10; round++) {
        step("round %d", round);
        node.peers[partner()] = node_insert(&node, names[partner()]);
        check_lookup(&node, node.peers[partner()], names[partner()]);
        swap_patterns(&node, size_classes[round % SIZE_CLASSES]);
        check_ok(fi_av_remove(node.av, &node.peers[partner()], 1, 0));
        if (round % 3 == 0) /* sometimes the goodbye has time to finish */
            node_poll_for(&node, 5);
    }
    leave(&node);
}

TEST(table_entry_can_be_removed_and_inserted_again, .ranks = 2)
{
    remove_and_insert_again(FI_AV_TABLE);
}

TEST(map_entry_can_be_removed_and_inserted_again, .ranks = 2)
{
    remove_and_insert_again(FI_AV_MAP);
}

TEST(removal_lets_started_sends_finish, .ranks = 2)
{
    struct node node = join(0);
    if (rank == 0) {
        struct request request;
        uint8_t *bytes = pattern_new(LARGE, 1);
        start_send(&node, &request, 1, .bytes = bytes, .size = LARGE, .tag = 1);
        check_ok(fi_av_remove(node.av, &node.peers[1], 1, 0));
        barrier();
        await(&node, &request);
        guarded_free(bytes, LARGE);
    } else {
        barrier();
        recv_pattern(&node, 0, LARGE, 1);
    }
    leave(&node);
}

TEST(bad_addresses_fail_alone, .ranks = 1, .on = ONCE, .may_log = true)
{
    struct node node = node_open((struct options){0});
    struct name names[4] = {[2] = node_name(&node), [3] = node_name(&node)};
    memset(&names[1], 0xff, sizeof *names);
    names[2].bytes[0]++; /* the wire version */

    fi_addr_t addresses[4];
    int errors[4];
    check_equal(fi_av_insert(node.av, names, 4, addresses, FI_SYNC_ERR, errors), 1);
    for (int i = 0; i < 3; i++) {
        check_equal(addresses[i], FI_ADDR_NOTAVAIL);
        check(errors[i] != 0);
    }
    check_ok(errors[3]);
    check(logged("version"));
    node.peers[0] = addresses[3];
    send_marker(&node, 0);
    recv_marker(&node, 0);
    node_close(&node);
}

TEST(absent_entries_are_refused, .ranks = 1, .on = ONCE, .may_log = true)
{
    struct node node = join(0);
    check_ok(fi_av_remove(node.av, &node.peers[0], 1, 0));
    fi_addr_t absent[] = {node.peers[0], 12345, FI_ADDR_NOTAVAIL};
    for (size_t i = 0; i < COUNT_OF(absent); i++) {
        struct name name;
        struct request request;
        size_t size = sizeof name;
        step("entry %zu", i);
        check_equal(fi_av_lookup(node.av, absent[i], &name, &size), -FI_EINVAL);
        check_equal(fi_av_remove(node.av, &absent[i], 1, 0), -FI_EINVAL);
        check_equal(fi_tinject(node.ep, "", 1, absent[i], 0), -FI_EINVAL);
        check_equal(fi_send(node.ep, "", 1, NULL, absent[i], &request), -FI_EINVAL);
    }
    node_close(&node);
}
