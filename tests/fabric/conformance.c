/* What libfabric's own fabtests rely on, beyond the letter of the manual. */
#include "harness/traffic.h"

#include <poll.h>

#define PORT "9228"

static struct fi_info *describe(const char *node, const char *service, uint64_t flags)
{
    struct fi_info *hints = hints_new((struct options){0});
    struct fi_info *info = NULL;
    check_ok(fi_getinfo(API_VERSION, node, service, flags, hints, &info));
    fi_freeinfo(hints);
    return info;
}

/* Another endpoint in that node's domain. */
static struct node open_described(const struct node *owner, struct fi_info *info)
{
    struct node template = *owner;
    template.info = info;
    return node_open_sibling(&template);
}

static void greet_self(struct node *node, const void *address)
{
    struct request sent = {0};
    check_equal(fi_av_insert(node->av, address, 1, &node->peers[0], 0, NULL), 1);
    uint8_t *bytes = pattern_new(SMALL, 1);
    start_send(node, &sent, 0, bytes, SMALL, .tag = 1);
    recv_pattern(node, 0, SMALL, 1);
    await(node, &sent);
    guarded_free(bytes, SMALL);
}

TEST(every_answer_has_a_source_address, .ranks = 1, .on = ONCE)
{
    struct fi_info *plain = describe(NULL, NULL, 0);
    struct fi_info *client = describe("127.0.0.1", PORT, 0);
    check(plain->src_addr && client->src_addr);
    check_equal(plain->src_addrlen, NAME_SIZE);
    check(!plain->dest_addr);
    check_equal(client->dest_addrlen, NAME_SIZE); /* although no server runs */
    fi_freeinfo(plain);
    fi_freeinfo(client);
}

TEST(a_service_reaches_itself_by_its_source_address, .ranks = 1, .on = TCP_LOCAL)
{
    struct node owner = node_open((struct options){0});
    struct fi_info *info = describe(NULL, PORT, FI_SOURCE);
    for (int round = 0; round < 3; round++) { /* the port is free again at once */
        struct node service = open_described(&owner, info);
        greet_self(&service, info->src_addr);
        node_close(&service);
    }
    fi_freeinfo(info);
    node_close(&owner);
}

TEST(a_node_without_a_service_serves_many_endpoints, .ranks = 1, .on = TCP_LOCAL)
{
    struct node owner = node_open((struct options){0});
    struct fi_info *info = describe("127.0.0.1", NULL, FI_SOURCE);
    struct node nodes[] = {open_described(&owner, info), open_described(&owner, info)};
    for (size_t i = 0; i < 2; i++) {
        struct name name = node_name(&nodes[i]);
        greet_self(&nodes[i], &name);
        node_close(&nodes[i]);
    }
    fi_freeinfo(info);
    node_close(&owner);
}

TEST(a_counter_without_a_wait_object_can_be_waited_on, .ranks = 1, .on = ONCE)
{
    struct node node = node_open((struct options){0});
    struct fid_cntr *cntr;
    check_ok(fi_cntr_open(node.domain, &(struct fi_cntr_attr){0}, &cntr, NULL));
    check_equal(fi_cntr_wait(cntr, 1, 5), -FI_ETIMEDOUT);
    check_ok(fi_cntr_add(cntr, 1));
    check_ok(fi_cntr_wait(cntr, 1, -1));
    check_ok(fi_close(&cntr->fid));
    node_close(&node);
}

static bool is_readable(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 1;
}

TEST(peeking_leaves_an_event_queue_ready, .ranks = 1, .on = ONCE)
{
    struct node node = node_open((struct options){0});
    struct fi_eq_attr attr = {.flags = FI_WRITE, .wait_obj = FI_WAIT_FD};
    struct fi_eq_entry entry = {.data = 7};
    struct fid_eq *eq;
    uint32_t kind;
    int fd;
    check_ok(fi_eq_open(node.fabric, &attr, &eq, NULL));
    check_ok(fi_control(&eq->fid, FI_GETWAIT, &fd));
    check_ok(fi_trywait(node.fabric, &(struct fid *){&eq->fid}, 1));
    check(!is_readable(fd));
    check_equal(fi_eq_write(eq, FI_NOTIFY, &entry, sizeof entry, 0), sizeof entry);
    check_equal(fi_eq_sread(eq, &kind, &entry, sizeof entry, -1, FI_PEEK), sizeof entry);
    check(is_readable(fd));
    check_equal(fi_eq_sread(eq, &kind, &entry, sizeof entry, -1, 0), sizeof entry);
    check(!is_readable(fd));
    check_ok(fi_close(&eq->fid));
    node_close(&node);
}

TEST(an_operation_outlives_its_alias, .ranks = 1, .on = ONCE)
{
    struct node node = join(.selective = true);
    struct request received = {0};
    struct fid_ep *alias = NULL;
    uint64_t word = 0;
    const uint64_t sent = 7;
    check_ok(fi_ep_alias(node.ep, &alias, FI_RECV | FI_COMPLETION));
    check_ok(fi_recv(alias, &word, sizeof word, NULL, node.peers[0], &received));
    check_equal(fi_close(&node.ep->fid), -FI_EBUSY);
    check_ok(fi_close(&alias->fid));
    post(&node, fi_inject(node.ep, &sent, sizeof sent, node.peers[0]));
    await(&node, &received);
    check_equal(word, sent);
    leave(&node);
}
