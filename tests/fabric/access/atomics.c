/* Every atomic operation on every type, against the model. */
#include "access/model.h"
#include "access/window.h"
#include "harness/random.h"

#include <string.h>

enum family { PLAIN, FETCHING, COMPARING, FAMILIES };
enum form { SCALAR, VECTOR, MESSAGE, FORMS };

struct trial {
    enum family family;
    enum fi_op op;
    enum fi_datatype type;
    size_t count;
    struct place at;
    uint8_t before[ATOMIC_SIZE], operands[ATOMIC_SIZE], compares[ATOMIC_SIZE];
    uint8_t results[ATOMIC_SIZE], after[ATOMIC_SIZE];
};

static bool is_valid(enum family family, enum fi_op op, enum fi_datatype type)
{
    return model_defines(op, type) && (family == COMPARING) == (op >= FI_CSWAP) &&
           (family != PLAIN || op != FI_ATOMIC_READ);
}

static int ask_endpoint(struct node *node, enum family family, enum fi_op op, enum fi_datatype type,
                        size_t *count)
{
    if (family == PLAIN)
        return fi_atomicvalid(node->ep, type, op, count);
    return (family == FETCHING ? fi_fetch_atomicvalid : fi_compare_atomicvalid)(node->ep, type, op,
                                                                                count);
}

static ssize_t call_scalar(struct node *node, struct trial *t, void *context)
{
    fi_addr_t to = node->peers[t->at.rank];
    const void *operands = t->op == FI_ATOMIC_READ ? NULL : t->operands;
    if (t->family == PLAIN)
        return fi_atomic(node->ep, operands, t->count, NULL, to, t->at.address, t->at.key, t->type,
                         t->op, context);
    if (t->family == FETCHING)
        return fi_fetch_atomic(node->ep, operands, t->count, NULL, t->results, NULL, to,
                               t->at.address, t->at.key, t->type, t->op, context);
    return fi_compare_atomic(node->ep, operands, t->count, NULL, t->compares, NULL, t->results,
                             NULL, to, t->at.address, t->at.key, t->type, t->op, context);
}

static void split(struct fi_ioc pieces[2], const struct trial *t, uint8_t *bytes, size_t first)
{
    pieces[0] = (struct fi_ioc){bytes, first};
    pieces[1] = (struct fi_ioc){bytes + first * model_size(t->type), t->count - first};
}

static ssize_t call_in_pieces(struct node *node, struct trial *t, enum form form, void *context)
{
    struct fi_ioc operands[2], compares[2], results[2];
    split(operands, t, t->operands, t->count / 2);
    split(compares, t, t->compares, t->count / 3);
    split(results, t, t->results, t->count / 4);
    fi_addr_t to = node->peers[t->at.rank];
    struct fi_rma_ioc far = {t->at.address, t->count, t->at.key};
    struct fi_msg_atomic message = {operands, NULL, 2, to, &far, 1, t->type, t->op, context, 0};
    if (t->family == PLAIN)
        return form == MESSAGE ? fi_atomicmsg(node->ep, &message, 0)
                               : fi_atomicv(node->ep, operands, NULL, 2, to, far.addr, far.key,
                                            t->type, t->op, context);
    if (t->family == FETCHING)
        return form == MESSAGE ? fi_fetch_atomicmsg(node->ep, &message, results, NULL, 2, 0)
                               : fi_fetch_atomicv(node->ep, operands, NULL, 2, results, NULL, 2, to,
                                                  far.addr, far.key, t->type, t->op, context);
    return form == MESSAGE
               ? fi_compare_atomicmsg(node->ep, &message, compares, NULL, 2, results, NULL, 2, 0)
               : fi_compare_atomicv(node->ep, operands, NULL, 2, compares, NULL, 2, results, NULL,
                                    2, to, far.addr, far.key, t->type, t->op, context);
}

static void invent(struct trial *t, uint64_t *seed)
{
    size_t size = model_size(t->type);
    blank_fill(t->before, ATOMIC_SIZE);
    blank_fill(t->results, ATOMIC_SIZE);
    for (size_t at = 0; at < t->count * size; at += size) {
        model_invent(t->type, t->before + at, seed);
        model_invent(t->type, t->operands + at, seed);
        model_invent(t->type, t->compares + at, seed);
    }
}

static void judge(struct trial *t)
{
    size_t size = model_size(t->type), total = t->count * size;
    for (size_t at = 0; at < total; at += size) {
        check(t->family == PLAIN || model_equal(t->type, t->results + at, t->before + at));
        model_apply(t->op, t->type, t->before + at, t->operands + at, t->compares + at);
        check(model_equal(t->type, t->after + at, t->before + at));
    }
    blank_check(t->results + total, ATOMIC_SIZE - total);
    blank_check(t->after + total, ATOMIC_SIZE - total);
}

static void run_trial(struct node *node, struct trial *t, enum form form, uint64_t *seed)
{
    struct request write, atomic = {0}, read;
    step("family %d, operation %d, type %d, form %d, %zu elements", t->family, t->op, t->type, form,
         t->count);
    invent(t, seed);
    start_write(node, &write, t->at, t->before, ATOMIC_SIZE, .flags = 0);
    post(node,
         form == SCALAR ? call_scalar(node, t, &atomic) : call_in_pieces(node, t, form, &atomic));
    start_read(node, &read, t->at, t->after, ATOMIC_SIZE, .flags = 0);
    await(node, &write);
    await(node, &atomic);
    await(node, &read);
    check_equal(atomic.entry.flags, FI_ATOMIC | (t->family == PLAIN ? FI_WRITE : FI_READ));
    judge(t);
}

/* Steps through all families, operations and types. False after the last. */
static bool choose(struct trial *t, int index)
{
    t->type = index % DATATYPES;
    t->op = index / DATATYPES % OPERATIONS;
    t->family = index / DATATYPES / OPERATIONS;
    return t->family < FAMILIES;
}

TEST(every_atomic_agrees_with_the_model, .on = SHM | TCP_IPV4)
{
    enum { SOME = 48 };
    static struct trial t;
    struct node node =
        join(.extra_caps = ONE_SIDED, .extra_order = FI_ORDER_RAW | FI_ORDER_WAW, .dozes = true);
    struct window window = window_open(&node, ATOMIC_SIZE + 1, ALL_RIGHTS);
    uint64_t seed = job_seed;
    for (int i = 0; rank == 0 && choose(&t, i); i++) {
        size_t most;
        if (!is_valid(t.family, t.op, t.type))
            continue;
        check_ok(ask_endpoint(&node, t.family, t.op, t.type, &most));
        check_at_most(most * model_size(t.type), ATOMIC_SIZE);
        bool is_longest = t.op == FI_SUM || t.op == FI_ATOMIC_READ || t.op == FI_CSWAP;
        const size_t counts[] = {1, is_longest ? most : SOME, 1 + random_below(&seed, SOME)};
        for (size_t c = 0; c < COUNT_OF(counts); c++) {
            t.count = counts[c];
            t.at = place_in(&window, 1, c == 2); /* the last is misaligned */
            run_trial(&node, &t, random_below(&seed, FORMS), &seed);
        }
    }
    settle_idly(&node);
    leave_window(&node, &window);
}

TEST(the_valid_calls_tell_the_truth, .ranks = 1, .on = ONCE)
{
    static const uint64_t flags[FAMILIES] = {0, FI_FETCH_ATOMIC, FI_COMPARE_ATOMIC};
    static struct trial t;
    struct node node = join(.extra_caps = ONE_SIDED);
    for (int i = 0; choose(&t, i); i++) {
        struct fi_atomic_attr attr;
        int expected = is_valid(t.family, t.op, t.type) ? 0 : -FI_EOPNOTSUPP;
        step("family %d, operation %d, type %d", t.family, t.op, t.type);
        t.count = 1;
        check_equal(ask_endpoint(&node, t.family, t.op, t.type, &t.count), expected);
        check_equal(fi_query_atomic(node.domain, t.type, t.op, &attr, flags[t.family]), expected);
        if (expected == 0) {
            check_equal(attr.size, model_size(t.type));
            check_equal(attr.count, t.count);
            check_at_least(attr.count * attr.size, ATOMIC_SIZE / 2);
        }
        t.count++;
        check_equal(call_scalar(&node, &t, NULL), expected ? expected : -FI_EMSGSIZE);
    }
    check_equal(fi_atomicvalid(node.ep, (enum fi_datatype)200, FI_SUM, &t.count), -FI_EOPNOTSUPP);
    check_equal(fi_atomicvalid(node.ep, FI_INT8, (enum fi_op)200, &t.count), -FI_EOPNOTSUPP);
    leave(&node);
}

TEST(injected_atomics_all_arrive, .ranks = 2)
{
    enum { COUNT = 20000 };
    struct node node = join(.extra_caps = ONE_SIDED, .extra_order = FI_ORDER_RAW);
    struct window window = window_of_zeros(&node, 1);
    struct place at = window.places[partner()];
    for (uint64_t i = 1; i <= COUNT; i++)
        post(&node, fi_inject_atomic(node.ep, &i, 1, node.peers[at.rank], at.address, at.key,
                                     FI_UINT64, FI_SUM));
    check_equal(draw(&node, at), COUNT * (COUNT + 1) / 2);
    leave_window(&node, &window);
}
