/* A client and a server that find each other by node and service. Rank 0 serves, on host 1. */
#include "access/window.h"

#include <string.h>

#define SERVICE "7471"
#define APART_AND_OVER_TCP .on = TCP_LOCAL | TCP_IPV4

static fi_addr_t insert_by_getinfo(struct node *node)
{
    struct fi_info *hints = hints_new(node->options), *info;
    fi_addr_t address;
    check_ok(fi_getinfo(API_VERSION, "host1", SERVICE, 0, hints, &info));
    check_equal(fi_av_insert(node->av, info->dest_addr, 1, &address, 0, NULL), 1);
    fi_freeinfo(info);
    fi_freeinfo(hints);
    return address;
}

static fi_addr_t insert_by_service(struct node *node)
{
    fi_addr_t address;
    check_equal(fi_av_insertsvc(node->av, "10.77.1.1", SERVICE, &address, 0, NULL), 1);
    return address;
}

static fi_addr_t insert_by_range(struct node *node)
{
    fi_addr_t addresses[2];
    check_equal(fi_av_insertsym(node->av, "10.77.0.1", 1, "7470", 2, addresses, 0, NULL), 2);
    return addresses[1];
}

/* The first message of a stranger is delivered, as an error that carries the sender's address. */
static fi_addr_t accept_stranger(struct node *node)
{
    struct name name;
    struct request request;
    struct fi_cq_err_entry error = {.err_data = &name, .err_data_size = sizeof name};
    uint8_t bytes[SMALL];
    start_recv(node, &request, ANYONE, .bytes = bytes, .size = sizeof bytes, .tag = 1);
    ssize_t answer;
    while ((answer = fi_cq_read(node->cq, &(struct fi_cq_tagged_entry){0}, 1)) == -FI_EAGAIN)
        sleep_ms(1);
    check_equal(answer, -FI_EAVAIL);
    check_equal(fi_cq_readerr(node->cq, &error, 0), 1);
    check_equal(error.err, FI_EADDRNOTAVAIL);
    check(error.op_context == &request && error.len == SMALL && error.err_data_size == NAME_SIZE);
    pattern_check(bytes, SMALL, 1);
    return node_insert(node, name);
}

static void meet(fi_addr_t (*insert)(struct node *))
{
    struct node node = node_open((struct options){.extra_caps = ONE_SIDED | FI_SOURCE_ERR,
                                                  .service = rank == 0 ? SERVICE : NULL});
    struct window window = window_open(&node, LARGE, ALL_RIGHTS);
    struct request request;
    node.peers[partner()] = rank == 0 ? accept_stranger(&node) : insert(&node);
    if (rank == 1)
        send_pattern(&node, 0, SMALL, 1);
    swap_every_size_class(&node);
    check_ok(write_pattern(&node, window.places[partner()], LARGE, 2));
    check_ok(read_pattern(&node, window.places[partner()], LARGE, 2));

    start_recv(&node, &request, ANYONE, .tag = 3);
    send_pattern(&node, partner(), 0, 3);
    await(&node, &request);
    check_equal(request.source, node.peers[partner()]);
    leave_window(&node, &window);
}

TEST(getinfo_finds_a_service, APART_AND_OVER_TCP)
{
    meet(insert_by_getinfo);
}

TEST(a_service_is_found_on_its_own_host, .on = TCP_IPV4, .hosts = {1, 1})
{
    meet(insert_by_getinfo);
}

TEST(a_service_is_inserted_by_name, APART_AND_OVER_TCP)
{
    meet(insert_by_service);
}

TEST(a_range_of_services_is_inserted, .on = TCP_IPV4)
{
    meet(insert_by_range);
}

TEST(a_stranger_with_an_address_is_reported_too, .ranks = 2)
{
    struct node node = node_open((struct options){.extra_caps = FI_SOURCE_ERR});
    struct name names[RANKS_MAX];
    exchange_names(&node, names);
    node.peers[partner()] = rank == 0 ? accept_stranger(&node) : node_insert(&node, names[0]);
    if (rank == 1)
        send_pattern(&node, 0, SMALL, 1);
    swap_every_size_class(&node);
    leave(&node);
}

TEST(a_service_that_starts_late_is_dialled_afresh, .on = TCP_IPV4, .may_log = true)
{
    struct node node;
    struct request request;
    if (rank == 1) {
        node = node_open((struct options){0});
        node.peers[0] = insert_by_service(&node);
        start_send(&node, &request, 0, .tag = 2, .flags = FI_DELIVERY_COMPLETE);
        check(outcome(&node, &request) != 0);
    }
    barrier();
    if (rank == 0)
        node = node_open((struct options){.extra_caps = FI_SOURCE_ERR, .service = SERVICE});
    barrier();
    if (rank == 0)
        accept_stranger(&node);
    else
        send_pattern(&node, 0, SMALL, 1);
    leave(&node);
}

TEST(a_service_has_one_owner, .ranks = 1, .on = TCP_LOCAL, .may_log = true)
{
    struct options options = {.service = SERVICE};
    struct node first = node_open(options), second;
    check_equal(node_try_open(&second, options), -FI_EADDRINUSE);
    node_close(&second);
    node_close(&first);
    second = node_open(options);
    node_close(&second);
}

TEST(a_named_address_is_looked_up_and_printed, .ranks = 1, .on = TCP_LOCAL)
{
    struct node node = node_open((struct options){0});
    struct name name;
    char text[256];
    size_t size = sizeof name, length = sizeof text;
    check_ok(fi_av_lookup(node.av, insert_by_service(&node), &name, &size));
    check(fi_av_straddr(node.av, &name, text, &length) == text);
    check_equal(length, strlen(text) + 1);
    check(strstr(text, "10.77.1.1") && strstr(text, SERVICE));
    node_close(&node);
}
