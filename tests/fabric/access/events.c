/* What address vectors and registrations report to an event queue. */
#include "access/window.h"
#include "provider/deprecated.h"

static struct fid_eq *queue_open(struct node *node)
{
    struct fid_eq *eq;
    check_ok(fi_eq_open(node->fabric, &(struct fi_eq_attr){.wait_obj = FI_WAIT_UNSPEC}, &eq, NULL));
    return eq;
}

/* Returns the event's data. */
static uint64_t take_event(struct fid_eq *eq, uint32_t kind, const struct fid *fid,
                           const void *context)
{
    struct fi_eq_entry entry;
    uint32_t event;
    check_equal(fi_eq_sread(eq, &event, &entry, sizeof entry, -1, 0), sizeof entry);
    check_equal(event, kind);
    check(entry.fid == fid && entry.context == context);
    return entry.data;
}

static ssize_t peek(struct fid_eq *eq)
{
    struct fi_eq_entry entry;
    return fi_eq_read(eq, &(uint32_t){0}, &entry, sizeof entry, FI_PEEK);
}

TEST(a_vector_reports_each_failure_and_then_the_count, .ranks = 1, .on = ONCE, .may_log = true)
{
    struct node node = node_open((struct options){0});
    struct name names[3] = {[0] = node_name(&node), [2] = node_name(&node)};
    struct fid_eq *eq = queue_open(&node);
    struct fi_eq_err_entry error = {0};
    struct fid_av *av;
    fi_addr_t addresses[3];
    int context[3];
    check_ok(fi_av_open(node.domain, &(struct fi_av_attr){.flags = FI_EVENT}, &av, NULL));
    check_equal(fi_av_insert(av, names, 1, addresses, 0, context), -FI_ENOEQ);
    check_ok(fi_av_bind(av, &eq->fid, 0));
    check_equal(fi_av_bind(av, &eq->fid, 0), -FI_EINVAL);
    check_equal(fi_av_insert(av, names, 1, addresses, FI_SYNC_ERR, context), -FI_EBADFLAGS);
    check_equal(peek(eq), -FI_EAGAIN);

    check_ok(fi_av_insert(av, names, 3, addresses, 0, context));
    check_equal(peek(eq), -FI_EAVAIL);
    check_equal(fi_eq_readerr(eq, &error, 0), sizeof error);
    check(error.fid == &av->fid && error.context == context && error.err > 0);
    check_equal(error.data, 1);
    check_equal(take_event(eq, FI_AV_COMPLETE, &av->fid, context), 2);
    check(addresses[0] == 0 && addresses[1] == FI_ADDR_NOTAVAIL && addresses[2] == 1);
    check_equal(peek(eq), -FI_EAGAIN);

    check_equal(fi_close(&eq->fid), -FI_EBUSY);
    check_ok(fi_close(&av->fid));
    check_ok(fi_close(&eq->fid));
    node_close(&node);
}

TEST(a_domain_reports_registrations_only_if_asked_to, .ranks = 1, .on = ONCE)
{
    struct node node = node_open((struct options){.extra_caps = ONE_SIDED});
    for (int asked = 0; asked < 2; asked++) {
        struct fid_eq *eq = queue_open(&node);
        struct fid_domain *domain;
        struct fid_mr *mr, *second;
        uint64_t word = 0;
        check_ok(fi_domain(node.fabric, node.info, &domain, NULL));
        check_equal(fi_domain_bind(domain, &eq->fid, FI_RECV), -FI_EBADFLAGS);
        check_ok(fi_domain_bind(domain, &eq->fid, asked ? FI_REG_MR : 0));
        check_ok(fi_mr_reg(domain, &word, sizeof word, ALL_RIGHTS, 0, 1, 0, &mr, &word));
        if (asked)
            take_event(eq, FI_MR_COMPLETE, &mr->fid, &word);
        check_equal(fi_mr_reg(domain, &word, sizeof word, ALL_RIGHTS, 0, 1, 0, &second, NULL),
                    -FI_ENOKEY);
        check_equal(peek(eq), -FI_EAGAIN);

        check_ok(fi_close(&mr->fid));
        check_equal(fi_close(&eq->fid), -FI_EBUSY);
        check_ok(fi_close(&domain->fid));
        check_ok(fi_close(&eq->fid));
    }
    node_close(&node);
}
