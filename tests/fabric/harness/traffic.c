#include "harness/traffic.h"

#include <sched.h>
#include <string.h>

enum { DOZE_MS = 10 };

static const uint64_t MARKER_TAG = UINT64_C(1) << 62;

const size_t size_classes[SIZE_CLASSES] = {TINY, SMALL, MIDDLE, LARGE};

bool read_completion(struct node *node, struct completion *completion)
{
    struct fi_cq_tagged_entry entry = {0};
    *completion = (struct completion){.source = FI_ADDR_NOTAVAIL};
    ssize_t count = node->options.dozes
                        ? fi_cq_sreadfrom(node->cq, &entry, 1, &completion->source, NULL, DOZE_MS)
                        : fi_cq_readfrom(node->cq, &entry, 1, &completion->source);
    if (count == -FI_EAVAIL)
        count = fi_cq_readerr(node->cq, &completion->entry, 0);
    else
        memcpy(&completion->entry, &entry, sizeof entry);
    if (count == -FI_EAGAIN) {
        sched_yield();
        return false;
    }
    check_equal(count, 1);
    return true;
}

struct completion next_completion(struct node *node)
{
    struct completion completion;
    while (!read_completion(node, &completion))
        continue;
    return completion;
}

void node_poll(void *node)
{
    struct completion completion;
    if (!read_completion(node, &completion))
        return;
    struct request *request = completion.entry.op_context;
    if (!request || request->done)
        fail_rank("a stray completion: context %p, error %d", (void *)request,
                  completion.entry.err);
    request->entry = completion.entry;
    request->source = completion.source;
    request->done = true;
}

void node_poll_for(struct node *node, int64_t milliseconds)
{
    for (int64_t end = now_ms() + milliseconds; now_ms() < end;)
        node_poll(node);
}

int request_wait(struct node *node, struct request *request)
{
    while (!request->done)
        node_poll(node);
    return request->entry.err;
}

typedef ssize_t tagged_call(struct fid_ep *, const struct fi_msg_tagged *, uint64_t);
typedef ssize_t untagged_call(struct fid_ep *, const struct fi_msg *, uint64_t);

static void post_transfer(struct node *node, struct request *request, int peer,
                          struct transfer transfer, tagged_call *tagged, untagged_call *untagged)
{
    struct iovec piece = {transfer.bytes, transfer.size};
    fi_addr_t address = peer == ANYONE ? FI_ADDR_UNSPEC : node->peers[peer];
    size_t count = transfer.bytes ? 1 : 0;
    request->done = false;
    if (transfer.untagged) {
        struct fi_msg message = {&piece, NULL, count, address, request, transfer.data};
        post(node, untagged(node->ep, &message, transfer.flags));
    } else {
        struct fi_msg_tagged message = {
            &piece, NULL, count, address, transfer.tag, transfer.ignore, request, transfer.data};
        post(node, tagged(node->ep, &message, transfer.flags));
    }
}

void post_send(struct node *node, struct request *request, int to, struct transfer transfer)
{
    post_transfer(node, request, to, transfer, fi_tsendmsg, fi_sendmsg);
}

void post_recv(struct node *node, struct request *request, int from, struct transfer transfer)
{
    post_transfer(node, request, from, transfer, fi_trecvmsg, fi_recvmsg);
}

void await_arrival(struct node *node, struct request *request, uint64_t tag, uint64_t flags)
{
    struct transfer peek = {.tag = tag, .flags = FI_PEEK | FI_COMPLETION | flags};
    do
        post_recv(node, request, ANYONE, peek);
    while (request_wait(node, request) == FI_ENOMSG);
    check_ok(request->entry.err);
}

void send_pattern(struct node *node, int to, size_t size, uint64_t tag)
{
    struct request request;
    uint8_t *bytes = pattern_new(size, tag);
    post_send(node, &request, to,
              (struct transfer){.bytes = bytes, .size = size, .tag = tag, .flags = FI_COMPLETION});
    check_ok(request_wait(node, &request));
    guarded_free(bytes, size);
}

void recv_pattern(struct node *node, int from, size_t size, uint64_t tag)
{
    struct request request;
    uint8_t *bytes = blank_new(size);
    post_recv(node, &request, from,
              (struct transfer){.bytes = bytes, .size = size, .tag = tag, .flags = FI_COMPLETION});
    check_ok(request_wait(node, &request));
    check_equal(request.entry.len, size);
    pattern_check(bytes, size, tag);
    guarded_free(bytes, size);
}

void swap_patterns(struct node *node, size_t size)
{
    struct request request;
    uint64_t tag = 2 * size;
    uint8_t *bytes = pattern_new(size, tag + rank);
    post_send(
        node, &request, partner(),
        (struct transfer){.bytes = bytes, .size = size, .tag = tag + rank, .flags = FI_COMPLETION});
    recv_pattern(node, partner(), size, tag + partner());
    check_ok(request_wait(node, &request));
    guarded_free(bytes, size);
}

void swap_every_size_class(struct node *node)
{
    for (size_t i = 0; i < SIZE_CLASSES; i++)
        swap_patterns(node, size_classes[i]);
}

void send_marker(struct node *node, int to)
{
    post(node, fi_tinject(node->ep, NULL, 0, node->peers[to], MARKER_TAG));
}

void recv_marker(struct node *node, int from)
{
    recv_pattern(node, from, 0, MARKER_TAG);
}
