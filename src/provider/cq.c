#include "provider/cq.h"

#include "provider/refuse.h"

#include <stdio.h>
#include <stdlib.h>

static struct cq *cq_of(struct fid_cq *fid)
{
    return CONTAINER_OF(fid, struct cq, fid);
}

static struct op *oldest(const struct cq *cq)
{
    return list_first(&cq->finished, struct op, match.entry.link);
}

static void drop(struct op *op)
{
    list_remove(&op->match.entry.link);
    op_free(op);
}

/* ---- Reading ---- */

/* Each format is the start of the next. */
static const size_t entry_sizes[] = {
    [FI_CQ_FORMAT_CONTEXT] = sizeof(struct fi_cq_entry),
    [FI_CQ_FORMAT_MSG] = sizeof(struct fi_cq_msg_entry),
    [FI_CQ_FORMAT_DATA] = sizeof(struct fi_cq_data_entry),
    [FI_CQ_FORMAT_TAGGED] = sizeof(struct fi_cq_tagged_entry),
};

static ALWAYS_INLINE void write_entry(void *to, const struct op *op, enum fi_cq_format format)
{
    struct fi_cq_tagged_entry entry = {
        .op_context = op->context,
        .flags = op->front_flags & ~FI_COMPLETION,
        .len = op->length,
        .buf = op->buffer.pieces[0].iov_base,
        .data = op->data,
        .tag = op->match.entry.tag,
    };
    memcpy(to, &entry, entry_sizes[format]);
}

/* Entries keep their order, so this stops at a failure. */
static ALWAYS_INLINE ssize_t take_entries(struct cq *cq, char *entries, size_t count,
                                          fi_addr_t *sources, enum fi_cq_format format)
{
    if (list_empty(&cq->finished))
        return -FI_EAGAIN;
    size_t taken = 0;
    do {
        struct op *op = oldest(cq);
        if (unlikely(op->error))
            return taken > 0 ? (ssize_t)taken : -FI_EAVAIL;
        if (taken == count)
            break;
        write_entry(entries + taken * entry_sizes[format], op, format);
        if (sources)
            sources[taken] = op->match.entry.source;
        drop(op);
        taken++;
    } while (!list_empty(&cq->finished));
    return (ssize_t)taken;
}

static ALWAYS_INLINE ssize_t poll_entries(struct cq *cq, void *entries, size_t count,
                                          fi_addr_t *sources, enum fi_cq_format format)
{
    struct worker *worker = cq->worker;
    worker_lock(worker);
    bool idle = (list_empty(&cq->finished) || count == 0) && !worker_progress(worker);
    ssize_t result = take_entries(cq, entries, count, sources, format);
    worker_unlock(worker);
    if (idle && result == -FI_EAGAIN)
        worker_relax(worker);
    return result;
}

static ssize_t cq_readfrom(struct fid_cq *fid, void *entries, size_t count, fi_addr_t *sources)
{
    return poll_entries(cq_of(fid), entries, count, sources, cq_of(fid)->format);
}

static ssize_t cq_read(struct fid_cq *fid, void *entries, size_t count)
{
    return cq_readfrom(fid, entries, count, NULL);
}

/* The MPIs' progress loop. */
static ssize_t cq_read_tagged(struct fid_cq *fid, void *entries, size_t count)
{
    return poll_entries(cq_of(fid), entries, count, NULL, FI_CQ_FORMAT_TAGGED);
}

static bool has_entries(const void *subject)
{
    const struct cq *cq = subject;
    return !list_empty(&cq->finished);
}

static ssize_t cq_sreadfrom(struct fid_cq *fid, void *entries, size_t count, fi_addr_t *sources,
                            const void *threshold, int timeout)
{
    (void)threshold; /* only a hint: a read may return with fewer entries */
    struct cq *cq = cq_of(fid);
    worker_lock(cq->worker);
    ssize_t result = wait_until(&cq->wait, cq->worker, has_entries, cq, wait_deadline(timeout));
    if (result == 0)
        result = take_entries(cq, entries, count, sources, cq->format);
    worker_unlock(cq->worker);
    return result == -FI_ETIMEDOUT || result == -FI_EINTR ? -FI_EAGAIN : result;
}

static ssize_t cq_sread(struct fid_cq *fid, void *entries, size_t count, const void *threshold,
                        int timeout)
{
    return cq_sreadfrom(fid, entries, count, NULL, threshold, timeout);
}

static int cq_signal(struct fid_cq *fid)
{
    return wait_signal(&cq_of(fid)->wait);
}

/* ---- Failures ---- */

static void write_failure(struct fi_cq_err_entry *entry, const struct op *op, uint32_t api_version)
{
    bool truncated = op->error == EMSGSIZE && op->front_flags & FI_RECV;
    write_entry(entry, op, FI_CQ_FORMAT_TAGGED);
    entry->len = truncated ? op->buffer.size : 0;
    entry->olen = truncated ? op->length - op->buffer.size : 0;
    entry->err = truncated ? FI_ETRUNC : op->error;
    entry->prov_errno = op->error;

    /* There is no error data. A caller that offers a buffer for it keeps its pointer. */
    bool has_size = api_version >= FI_VERSION(1, 5);
    if (!has_size || entry->err_data_size == 0)
        entry->err_data = NULL;
    if (has_size)
        entry->err_data_size = 0;
}

static ssize_t cq_readerr(struct fid_cq *fid, struct fi_cq_err_entry *entry, uint64_t flags)
{
    (void)flags; /* libfabric defines none */
    struct cq *cq = cq_of(fid);
    worker_lock(cq->worker);
    bool failed = has_entries(cq) && oldest(cq)->error;
    if (failed) {
        write_failure(entry, oldest(cq), cq->domain->fabric->fid.api_version);
        drop(oldest(cq));
    }
    worker_unlock(cq->worker);
    return failed ? 1 : -FI_EAGAIN;
}

static const char *cq_strerror(struct fid_cq *fid, int error, const void *error_data, char *text,
                               size_t size)
{
    (void)fid, (void)error_data;
    if (!text || size == 0)
        return error_text(error);
    snprintf(text, size, "%s", error_text(error));
    return text;
}

/* ---- Opening and closing ---- */

static int cq_retire(struct fid *fid)
{
    struct cq *cq = CONTAINER_OF(fid, struct cq, fid.fid);
    if (cq->bindings > 0)
        return -FI_EBUSY;
    while (has_entries(cq))
        drop(oldest(cq));
    wait_close(&cq->wait);
    return 0;
}

static int cq_close(struct fid *fid)
{
    return domain_close_child(CONTAINER_OF(fid, struct cq, fid.fid)->domain, fid, cq_retire);
}

static struct fi_ops cq_fid_ops = FID_OPS(cq_close, UNSUPPORTED, UNSUPPORTED);

#define CQ_OPS(read_it)                                                                           \
    {                                                                                             \
        .size = sizeof(struct fi_ops_cq), .read = (read_it), .readfrom = cq_readfrom,             \
        .readerr = cq_readerr, .sread = cq_sread, .sreadfrom = cq_sreadfrom, .signal = cq_signal, \
        .strerror = cq_strerror,                                                                  \
    }

static struct fi_ops_cq cq_ops = CQ_OPS(cq_read);
static struct fi_ops_cq cq_tagged_ops = CQ_OPS(cq_read_tagged);

int cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **opened,
            void *context)
{
    if (!attr || !opened || attr->format > FI_CQ_FORMAT_TAGGED ||
        attr->wait_cond > FI_CQ_COND_THRESHOLD)
        return -FI_EINVAL;
    if (attr->flags & ~FI_AFFINITY)
        return -FI_EBADFLAGS;
    struct cq *cq = calloc(1, sizeof *cq);
    if (!cq)
        return -FI_ENOMEM;
    int error = wait_open(&cq->wait, attr->wait_obj);
    if (error) {
        free(cq);
        return error;
    }
    if (attr->format == FI_CQ_FORMAT_UNSPEC)
        attr->format = FI_CQ_FORMAT_CONTEXT;
    cq->format = attr->format;
    cq->fid.fid = (struct fid){FI_CLASS_CQ, context, &cq_fid_ops};
    cq->fid.ops = cq->format == FI_CQ_FORMAT_TAGGED ? &cq_tagged_ops : &cq_ops;
    cq->domain = domain_of(domain);
    cq->worker = cq->domain->worker;
    list_init(&cq->finished);
    domain_adopt(cq->domain);
    *opened = &cq->fid;
    return 0;
}
