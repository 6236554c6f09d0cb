/* Triggered operations and the deferred work queue. */
#include "access/window.h"
#include "harness/random.h"

enum { TAG = 7, TARGET = 100, OPERAND = 11, QUIET_MS = 5, DATA_KINDS = FI_OP_COMPARE_ATOMIC + 1 };

/* An operation of any kind on one word, described as deferred work. */
struct task {
    union { /* the context of its completion */
        struct request request;
        struct fi_triggered_context2 trigger;
    };
    struct fi_deferred_work work;
    uint64_t word, compare, result;
    struct iovec piece;
    struct fi_ioc operands, compares, results;
    struct fi_rma_iov far;
    struct fi_rma_ioc far_elements;
    struct fi_op_msg msg;
    struct fi_op_tagged tagged;
    struct fi_op_rma rma;
    struct fi_op_atomic atomic;
    struct fi_op_fetch_atomic fetch;
    struct fi_op_compare_atomic swap;
    struct fi_op_cntr count;
};

static void describe(struct task *t, struct node *node, enum fi_op_type kind, struct place at)
{
    fi_addr_t to = node->peers[at.rank];
    *t = (struct task){
        .work.op_type = kind,
        .compare = TARGET,
        .piece = {&t->word, sizeof t->word},
        .operands = {&t->word, 1},
        .compares = {&t->compare, 1},
        .results = {&t->result, 1},
        .far = {at.address, sizeof t->word, at.key},
        .far_elements = {at.address, 1, at.key},
        .msg = {node->ep, {&t->piece, NULL, 1, to, t, 0}, 0},
        .tagged = {node->ep, {&t->piece, NULL, 1, to, TAG, 0, t, 0}, 0},
        .rma = {node->ep, {&t->piece, NULL, 1, to, &t->far, 1, t, 0}, 0},
        .atomic = {node->ep,
                   {&t->operands, NULL, 1, to, &t->far_elements, 1, FI_UINT64, FI_SUM, t, 0},
                   0},
    };
    t->fetch = (struct fi_op_fetch_atomic){node->ep, t->atomic.msg, {&t->results, NULL, 1}, 0};
    t->swap = (struct fi_op_compare_atomic){
        node->ep, t->atomic.msg, t->fetch.fetch, {&t->compares, NULL, 1}, 0};
    t->swap.msg.op = FI_CSWAP;
    void *const ops[] = {&t->msg,    &t->msg,   &t->tagged, &t->tagged, &t->rma,  &t->rma,
                         &t->atomic, &t->fetch, &t->swap,   &t->count,  &t->count};
    t->work.op.msg = ops[kind];
}

static ssize_t call(struct task *t, uint64_t flags)
{
    struct fid_ep *ep = t->msg.ep;
    switch (t->work.op_type) {
    case FI_OP_RECV:
        return fi_recvmsg(ep, &t->msg.msg, flags);
    case FI_OP_SEND:
        return fi_sendmsg(ep, &t->msg.msg, flags);
    case FI_OP_TRECV:
        return fi_trecvmsg(ep, &t->tagged.msg, flags);
    case FI_OP_TSEND:
        return fi_tsendmsg(ep, &t->tagged.msg, flags);
    case FI_OP_READ:
        return fi_readmsg(ep, &t->rma.msg, flags);
    case FI_OP_WRITE:
        return fi_writemsg(ep, &t->rma.msg, flags);
    case FI_OP_ATOMIC:
        return fi_atomicmsg(ep, &t->atomic.msg, flags);
    case FI_OP_FETCH_ATOMIC:
        return fi_fetch_atomicmsg(ep, &t->fetch.msg, &t->results, NULL, 1, flags);
    default:
        return fi_compare_atomicmsg(ep, &t->swap.msg, &t->compares, NULL, 1, &t->results, NULL, 1,
                                    flags);
    }
}

static void arm(struct task *t, struct fid_cntr *counter, size_t threshold)
{
    t->trigger.event_type = FI_TRIGGER_THRESHOLD;
    t->trigger.trigger.threshold = (struct fi_trigger_threshold){counter, threshold};
    check_ok(call(t, FI_TRIGGER));
}

static void defer(struct node *node, struct task *t, struct fid_cntr *counter, size_t threshold)
{
    t->work.triggering_cntr = counter;
    t->work.threshold = threshold;
    check_ok(fi_control(&node->domain->fid, FI_QUEUE_WORK, &t->work));
}

static void defer_count(struct node *node, struct task *t, enum fi_op_type kind,
                        struct fi_op_cntr change, struct fid_cntr *counter, size_t threshold)
{
    describe(t, node, kind, (struct place){0});
    t->count = change;
    defer(node, t, counter, threshold);
}

static bool receives(enum fi_op_type kind)
{
    return kind == FI_OP_RECV || kind == FI_OP_TRECV;
}

static void initiate(struct node *node, struct place at, enum fi_op_type kind, bool deferred)
{
    struct fid_cntr *gate = counter_open(node), *finished = counter_open(node);
    struct task t;
    describe(&t, node, kind, at);
    t.work.completion_cntr = finished;
    if (deferred)
        defer(node, &t, gate, 2);
    else
        arm(&t, gate, 2);
    check_ok(fi_cntr_add(gate, 1));
    node_poll_for(node, QUIET_MS);
    check(!t.request.done && t.word == 0 && fi_cntr_read(finished) == 0);

    t.word = OPERAND; /* buffers are read when the trigger fires */
    check_ok(fi_cntr_add(gate, 1));
    if (deferred)
        await_count(finished, 1);
    else
        await(node, &t.request);
    check_equal(t.word, receives(kind) || kind == FI_OP_READ ? TARGET : OPERAND);
    check_equal(t.result, kind >= FI_OP_FETCH_ATOMIC ? TARGET : 0);
    check(!read_completion(node, &(struct completion){0}));
    check_ok(fi_close(&gate->fid));
    check_ok(fi_close(&finished->fid));
}

static void respond(struct node *node, uint64_t *word, enum fi_op_type kind)
{
    struct request request;
    struct transfer transfer = {word, sizeof *word, TAG, .untagged = kind <= FI_OP_SEND};
    (receives(kind) ? post_send : post_recv)(node, &request, 0, transfer);
    await(node, &request);
}

static void try_every_kind(bool deferred)
{
    static const uint64_t outcomes[DATA_KINDS] = {[FI_OP_RECV] = TARGET,
                                                  [FI_OP_SEND] = OPERAND,
                                                  [FI_OP_TRECV] = TARGET,
                                                  [FI_OP_TSEND] = OPERAND,
                                                  [FI_OP_READ] = TARGET,
                                                  [FI_OP_WRITE] = OPERAND,
                                                  [FI_OP_ATOMIC] = TARGET + OPERAND,
                                                  [FI_OP_FETCH_ATOMIC] = TARGET + OPERAND,
                                                  [FI_OP_COMPARE_ATOMIC] = OPERAND};
    struct node node = join(COUNTED);
    struct window window = window_of_zeros(&node, 1);
    for (int kind = 0; kind < DATA_KINDS; kind++) {
        step("kind %d", kind);
        window.words[0] = TARGET;
        settle(&node);
        if (rank == 0)
            initiate(&node, window.places[1], kind, deferred);
        else if (kind <= FI_OP_TSEND)
            respond(&node, window.words, kind);
        settle(&node);
        check_equal(window.words[0], rank == 1 ? outcomes[kind] : TARGET);
    }
    static const uint64_t counts[] = {[SENDS] = 2, [RECEIVES] = 2, [WRITES] = 2, [READS] = 3};
    for (size_t i = 0; rank == 0 && i < COUNT_OF(counts); i++)
        check_equal(fi_cntr_read(node.counters[i]), deferred ? 0 : counts[i]);
    leave_window(&node, &window);
}

TEST(all_nine_kinds_are_triggered, .ranks = 2)
{
    try_every_kind(false);
}

TEST(all_nine_kinds_are_deferred, .ranks = 2)
{
    try_every_kind(true);
}

TEST(triggers_fire_by_threshold_and_then_by_age, .on = SHM | TCP_IPV4)
{
    enum { COUNT = 500, THRESHOLDS = 40 };
    static struct task tasks[COUNT];
    size_t thresholds[COUNT];
    uint64_t seed = job_seed, turn = 0;
    struct node node = join(COUNTED);
    struct window window = window_of_zeros(&node, 1);
    struct fid_cntr *gate = counter_open(&node);
    for (size_t i = 0; i < COUNT; i++) {
        describe(&tasks[i], &node, FI_OP_FETCH_ATOMIC, window.places[partner()]);
        tasks[i].word = 1;
        arm(&tasks[i], gate, thresholds[i] = 1 + random_below(&seed, THRESHOLDS));
    }
    check_ok(fi_cntr_add(gate, THRESHOLDS / 2));
    check_ok(fi_cntr_set(gate, THRESHOLDS));
    for (size_t threshold = 1; threshold <= THRESHOLDS; threshold++) {
        for (size_t i = 0; i < COUNT; i++) {
            if (thresholds[i] != threshold)
                continue;
            await(&node, &tasks[i].request);
            check_equal(tasks[i].result, turn++);
        }
    }
    describe(tasks, &node, FI_OP_READ, window.places[partner()]);
    arm(tasks, gate, THRESHOLDS); /* already reached */
    await(&node, &tasks->request);
    check_equal(tasks->word, COUNT);
    check_ok(fi_close(&gate->fid));
    leave_window(&node, &window);
}

TEST(a_chain_between_ranks_runs_with_no_call, .ranks = 2)
{
    enum { LINKS = 1000 };
    static struct task tasks[LINKS];
    struct node node = join(COUNTED, .selective = true);
    struct window window = window_of_zeros(&node, 1);
    for (size_t i = 0; i < LINKS; i++) {
        describe(&tasks[i], &node, FI_OP_ATOMIC, window.places[partner()]);
        tasks[i].word = 1;
        arm(&tasks[i], node.counters[REMOTE_WRITES], i + 1);
    }
    settle(&node);
    if (rank == 0)
        check_ok(fi_cntr_add(node.counters[REMOTE_WRITES], 1));
    while (__atomic_load_n(window.words, __ATOMIC_ACQUIRE) < LINKS)
        sleep_ms(1);
    await_count(node.counters[WRITES], LINKS);
    check_equal(window.words[0], LINKS);
    leave_window(&node, &window);
}

TEST(a_chain_of_counter_operations_needs_no_stack, .ranks = 1, .on = ONCE)
{
    enum { LINKS = 200000 };
    static struct fi_deferred_work chain[LINKS];
    struct node node = join(COUNTED);
    struct fi_op_cntr increment = {counter_open(&node), 1};
    for (size_t i = LINKS; i-- > 0;) {
        chain[i] = (struct fi_deferred_work){.threshold = i + 1,
                                             .triggering_cntr = increment.cntr,
                                             .op_type = FI_OP_CNTR_ADD,
                                             .op.cntr = &increment};
        check_ok(fi_control(&node.domain->fid, FI_QUEUE_WORK, &chain[i]));
    }
    check_ok(fi_cntr_add(increment.cntr, 1));
    await_count(increment.cntr, LINKS + 1);
    check_ok(fi_close(&increment.cntr->fid));
    leave(&node);
}

TEST(deferred_work_counts_errors_towards_its_threshold, .ranks = 1, .on = ONCE)
{
    struct node node = join(COUNTED);
    struct fid_cntr *gate = node.counters[SENDS], *result = node.counters[READS];
    struct task t;
    check_ok(fi_cntr_add(result, 1));
    defer_count(&node, &t, FI_OP_CNTR_SET, (struct fi_op_cntr){result, 42}, gate, 2);
    check_ok(fi_cntr_add(gate, 1));
    check_equal(fi_cntr_read(result), 1);
    check_ok(fi_cntr_adderr(gate, 1));
    await_count(result, 42);
    leave(&node);
}

TEST(deferred_work_completes_on_the_queue_if_asked_to, .ranks = 1, .on = ONCE)
{
    struct node node = join(COUNTED);
    struct window window = window_of_zeros(&node, 1);
    struct task t;
    describe(&t, &node, FI_OP_WRITE, window.places[0]);
    t.rma.flags = FI_COMPLETION;
    defer(&node, &t, node.counters[SENDS], 0);
    struct completion got = next_completion(&node);
    check_ok(got.entry.err);
    check_equal(got.entry.flags, FI_RMA | FI_WRITE);
    leave_window(&node, &window);
}

TEST(deferred_work_is_cancelled_and_flushed, .ranks = 1, .on = ONCE)
{
    struct node node = join(COUNTED);
    struct fid *domain = &node.domain->fid;
    struct fid_cntr *gates[2] = {node.counters[SENDS], node.counters[WRITES]};
    struct fid_cntr *result = node.counters[READS];
    struct task tasks[6];
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        defer_count(&node, &tasks[i], FI_OP_CNTR_ADD, (struct fi_op_cntr){result, 1 << i},
                    gates[i % 2], i < 4 ? 1 : 2);
    check_ok(fi_control(domain, FI_CANCEL_WORK, &tasks[0].work));
    check_equal(fi_control(domain, FI_CANCEL_WORK, &tasks[0].work), -FI_ENOENT);
    check_ok(fi_control(domain, FI_FLUSH_WORK, &tasks[1].work)); /* all that wait on its counter */
    check_ok(fi_cntr_add(gates[0], 1));
    check_ok(fi_cntr_add(gates[1], 2));
    await_count(result, 1 << 2);

    check_ok(fi_control(domain, FI_FLUSH_WORK, NULL));
    check_ok(fi_cntr_add(gates[0], 1));
    node_poll_for(&node, QUIET_MS);
    check_equal(fi_cntr_read(result), 1 << 2);
    leave(&node);
}

TEST(closing_an_endpoint_drops_its_triggers, .ranks = 1, .on = ONCE)
{
    struct node node = join(COUNTED);
    struct window window = window_of_zeros(&node, 1);
    struct fid_cntr *gate = counter_open(&node);
    struct task tasks[2];
    for (size_t i = 0; i < COUNT_OF(tasks); i++) {
        describe(&tasks[i], &node, FI_OP_WRITE, window.places[0]);
        tasks[i].word = 1;
    }
    arm(&tasks[0], gate, 1);
    defer(&node, &tasks[1], gate, 1);
    check_equal(fi_close(&gate->fid), -FI_EBUSY);
    node_close_endpoint(&node);
    check_ok(fi_cntr_add(gate, 1));
    check(!read_completion(&node, &(struct completion){0}));
    check_equal(window.words[0], 0);
    check_ok(fi_close(&gate->fid));
    leave_window(&node, &window);
}

TEST(a_waiting_trigger_is_cancelled, .ranks = 1, .on = ONCE)
{
    struct node node = join(COUNTED);
    struct task t;
    describe(&t, &node, FI_OP_TSEND, (struct place){0});
    arm(&t, node.counters[READS], 1);
    check_ok(fi_cancel(&node.ep->fid, &t));
    check_equal(outcome(&node, &t.request), FI_ECANCELED);
    check_ok(fi_cntr_add(node.counters[READS], 1));
    node_poll_for(&node, QUIET_MS);
    check_equal(fi_cntr_read(node.counters[SENDS]), 0);
    leave(&node);
}
