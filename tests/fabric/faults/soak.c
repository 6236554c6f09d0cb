#include "faults/soak.h"
#include "harness/random.h"

enum { SOAK_TAG = 1 << 30, LARGEST_LOG2 = 18 };

static uint64_t bursts;

static struct message plan_message(int sender, int index)
{
    uint64_t seed = (bursts * BURST + index) * RANKS_MAX + sender, state = seed ^ job_seed << 40;
    uint64_t limit = UINT64_C(1) << random_below(&state, LARGEST_LOG2 + 1);
    return (struct message){.size = index == BURST / 2 ? LARGE : random_below(&state, limit),
                            .seed = seed};
}

void burst_start(struct node *node, struct burst *burst)
{
    bursts++;
    for (int i = 0; i < BURST; i++) {
        struct message *in = &burst->in[i], *out = &burst->out[i];
        *in = plan_message(partner(), i);
        *out = plan_message(rank, i);
        in->bytes = blank_new(in->size);
        out->bytes = pattern_new(out->size, out->seed);
        start_recv(node, &in->request, partner(), .bytes = in->bytes, .size = in->size,
                   .tag = SOAK_TAG);
        start_send(node, &out->request, partner(), .bytes = out->bytes, .size = out->size,
                   .tag = SOAK_TAG);
    }
}

void burst_finish(struct node *node, struct burst *burst)
{
    for (int i = 0; i < BURST; i++) {
        struct message *in = &burst->in[i], *out = &burst->out[i];
        await(node, &out->request);
        blank_fill(out->bytes, out->size); /* a replay from here on would show */
        guarded_free(out->bytes, out->size);
        await(node, &in->request);
        check_equal(in->request.entry.len, in->size);
        pattern_check(in->bytes, in->size, in->seed);
        guarded_free(in->bytes, in->size);
    }
}

void swap_burst(struct node *node)
{
    struct burst burst;
    burst_start(node, &burst);
    burst_finish(node, &burst);
}

bool both_agree(bool holds)
{
    bool holds_there;
    tell(partner(), &holds, sizeof holds);
    hear(partner(), &holds_there, sizeof holds_there);
    return holds && holds_there;
}

void soak_for(struct node *node, int64_t milliseconds)
{
    int64_t end = now_ms() + milliseconds;
    soak_until(node, now_ms() >= end);
}

void soak_until_used(struct node *node, const char *interface)
{
    int64_t goal = bytes_sent_on(interface) + MIB;
    step("waiting for bulk data on %s", interface);
    soak_until(node, bytes_sent_on(interface) >= goal);
}

struct node join_without_offload(void)
{
    shell("ip link set rail1 gso_max_segs 1; ip link set rail2 gso_max_segs 1");
    barrier();
    return node_join(DOZING);
}

void meet_one_way(struct node *node)
{
    (rank == 0 ? send_pattern : recv_pattern)(node, partner(), TINY, 0);
}

void change_network(const char *script)
{
    barrier();
    if (rank == 0)
        shell(script);
    barrier();
}

int64_t send_one_way(struct node *node, size_t size, int count, const char *interface)
{
    int64_t before = bytes_sent_on(interface);
    for (int i = 0; i < count; i++) {
        (rank == 0 ? send_pattern : recv_pattern)(node, partner(), size, 1);
        (rank == 0 ? recv_marker : send_marker)(node, partner());
    }
    return bytes_sent_on(interface) - before;
}
