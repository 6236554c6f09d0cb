/* Each of the provider's allocations fails in turn: an error, and no crash, hang or leak. */
#include "faults/soak.h"
#include "harness/ledger.h"

#define SHORT_OF_MEMORY \
    .on = SHM | TCP_IPV4, .may_log = true, .seconds = 90, .settings = {"FI_WEFT_PEER_TIMEOUT=500ms"}

/* They are sent last first, so that most arrive before their receives. */
static const size_t sizes[] = {TINY, MIDDLE, LARGE, INJECT_SIZE, 100 * (size_t)KIB};
enum { MESSAGES = COUNT_OF(sizes) };

struct attempt {
    struct node node;
    struct request sends[MESSAGES], receives[MESSAGES];
    uint8_t *out[MESSAGES], *in[MESSAGES];
    enum { UNTOLD, SUCCEEDED, FAILED } partner_has;
};

/* False once either rank has seen an error. If neither does, all must arrive. */
static bool try_poll(struct attempt *attempt)
{
    struct completion completion;
    if (attempt->partner_has == UNTOLD && has_told(partner()))
        hear(partner(), &attempt->partner_has, sizeof attempt->partner_has);
    if (!read_completion(&attempt->node, &completion))
        return attempt->partner_has != FAILED;
    struct request *request = completion.entry.op_context;
    if (request) {
        check(!request->done);
        request->done = true;
    }
    return completion.entry.err == 0;
}

static bool try_post(struct attempt *attempt, bool sends, int i)
{
    struct fid_ep *ep = attempt->node.ep;
    fi_addr_t peer = attempt->node.peers[partner()];
    ssize_t status;
    do
        status =
            sends ? fi_tsend(ep, attempt->out[i], sizes[i], NULL, peer, i, &attempt->sends[i])
                  : fi_trecv(ep, attempt->in[i], sizes[i], NULL, peer, i, 0, &attempt->receives[i]);
    while (status == -FI_EAGAIN && try_poll(attempt));
    return status == 0;
}

static bool try_wait(struct attempt *attempt, const struct request *request)
{
    while (!request->done)
        if (!try_poll(attempt))
            return false;
    return true;
}

static bool try_receiving(struct attempt *attempt)
{
    for (int i = 0; i < MESSAGES; i++) {
        if (!try_post(attempt, false, i) || !try_wait(attempt, &attempt->receives[i]))
            return false;
        pattern_check(attempt->in[i], sizes[i], i);
    }
    return true;
}

static bool try_talking(struct attempt *attempt)
{
    struct node *node = &attempt->node;
    struct name names[RANKS_MAX];
    exchange_names(node, names);
    bool works = fi_av_insert(node->av, names, ranks, node->peers, 0, NULL) == ranks;
    for (int i = MESSAGES; works && i-- > 0;)
        works = try_post(attempt, true, i);
    works = works && try_receiving(attempt);
    for (int i = 0; works && i < MESSAGES; i++)
        works = try_wait(attempt, &attempt->sends[i]);
    return works;
}

static bool try_job(void)
{
    struct attempt attempt = {0};
    for (int i = 0; i < MESSAGES; i++) {
        attempt.out[i] = pattern_new(sizes[i], i);
        attempt.in[i] = blank_new(sizes[i]);
    }
    bool works = both_agree(node_try_open(&attempt.node, DOZING) == 0) && try_talking(&attempt);
    /* A late error ends this rank's wait, and its closing then ends the partner's. */
    tell(partner(), &(int){works ? SUCCEEDED : FAILED}, sizeof(int));
    while (works && attempt.partner_has == UNTOLD)
        works = try_poll(&attempt);
    node_close(&attempt.node);
    if (attempt.partner_has == UNTOLD)
        hear(partner(), &attempt.partner_has, sizeof attempt.partner_has);
    for (int i = 0; i < MESSAGES; i++) {
        guarded_free(attempt.out[i], sizes[i]);
        guarded_free(attempt.in[i], sizes[i]);
    }
    return works;
}

static void refuse_each_in_turn(bool lasting)
{
    ledger_open();
    check(try_job());
    const int64_t balance = ledger_balance();
    const int descriptors = descriptor_count(), threads = thread_count();
    int nth = 0;
    for (bool refused = true; refused;) {
        step("allocation %d", ++nth);
        clear_log();
        if (rank == 0)
            ledger_refuse(nth, lasting);
        bool works = try_job();
        refused = !both_agree(!ledger_relent());
        check(works || refused);
        check_equal(ledger_balance(), balance);
        check_equal(descriptor_count(), descriptors);
        await_thread_count(threads);
    }
    check_at_least(nth, 20);
}

TEST(one_allocation_fails, SHORT_OF_MEMORY)
{
    refuse_each_in_turn(false);
}

TEST(memory_runs_out_for_good, SHORT_OF_MEMORY)
{
    refuse_each_in_turn(true);
}
