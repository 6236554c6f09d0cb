#include "provider/cq.h"

#include "provider/eq.h"
#include "provider/refuse.h"

#include <stdlib.h>

static struct cq *cq_of(struct fid_cq *fid)
{
    return CONTAINER_OF(fid, struct cq, fid);
}

static struct op *oldest(const struct cq *cq)
{
    return op_at(cq->finished.next);
}

static void drop(struct op *op)
{
    list_remove(op_link(op));
    op_free(op);
}

static ALWAYS_INLINE void settle_if_empty(struct cq *cq)
{
    if (unlikely(cq->wait.raised) && list_empty(&cq->finished))
        wait_lower(&cq->wait);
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
            sources[taken] = fabric_op_of(op)->source;
        drop(op);
        taken++;
    } while (!list_empty(&cq->finished));
    settle_if_empty(cq);
    return (ssize_t)taken;
}

struct reading {
    struct cq *cq;
    void *entries;
    size_t count;
    fi_addr_t *sources;
    enum fi_cq_format format;
    ssize_t result;
};

static inline bool read_entries(void *context)
{
    struct reading *reading = context;
    reading->result = take_entries(reading->cq, reading->entries, reading->count, reading->sources,
                                   reading->format);
    return reading->result != -FI_EAGAIN;
}

static ALWAYS_INLINE ssize_t poll_entries(struct cq *cq, void *entries, size_t count,
                                          fi_addr_t *sources, enum fi_cq_format format)
{
    struct worker *worker = cq->worker;
    worker_lock(worker);
    if (list_empty(&cq->finished) || count == 0) {
        struct reading reading = {cq, entries, count, sources, format, 0};
        worker_wait(worker, read_entries, &reading);
        return reading.result;
    }
    worker_end_burst(worker);
    ssize_t result = take_entries(cq, entries, count, sources, format);
    worker_unlock(worker);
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

/* What a blocking read is waiting for: so many entries, or a failure among fewer. */
struct goal {
    const struct cq *cq;
    size_t entries;
};

static bool is_reached(const void *subject)
{
    const struct goal *goal = subject;
    size_t count = 0;
    list_for_each (at, &goal->cq->finished)
        if (++count == goal->entries || op_at(at)->error)
            return true;
    return false;
}

/* The condition is the threshold itself. One that the read could not hold is ignored, as it may
 * be: some clients pass a pointer to theirs. */
static size_t entries_wanted(const struct cq *cq, const void *condition, size_t count)
{
    size_t threshold = (uintptr_t)condition;
    return cq->has_thresholds && threshold > 0 && threshold <= count ? threshold : 1;
}

static ssize_t cq_sreadfrom(struct fid_cq *fid, void *entries, size_t count, fi_addr_t *sources,
                            const void *threshold, int timeout)
{
    struct cq *cq = cq_of(fid);
    struct goal goal = {cq, entries_wanted(cq, threshold, count)};
    worker_lock(cq->worker);
    ssize_t result = wait_until(&cq->wait, is_reached, &goal, wait_deadline(timeout));
    if (result == 0 || result == -FI_ETIMEDOUT || result == -FI_EINTR)
        result = take_entries(cq, entries, count, sources, cq->format);
    worker_unlock(cq->worker);
    return result;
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

COLD void cq_mark_stranger(struct op *op, struct remote sender)
{
    struct address *address = malloc(sizeof *address);
    op->error = address ? EADDRNOTAVAIL : ENOMEM;
    if (!address)
        return;
    *address = remote_address(sender);
    fabric_op_of(op)->stranger = address;
    op->front_flags |= FI_SOURCE_ERR;
}

static void drop_any(struct op *op)
{
    if (op->front_flags & FI_SOURCE_ERR)
        free(fabric_op_of(op)->stranger);
    drop(op);
}

/* libfabric has a number of its own for a wrong key, and none for a wrong range. */
static int fabric_code(int error)
{
    return error == ENOKEY ? FI_ENOKEY : error == ERANGE ? FI_EACCES : error;
}

/* API 1.20 appended `src_addr`. Older headers lack it, and so do older clients' entries. */
static void write_source(const struct cq *cq, struct fi_cq_err_entry *entry, fi_addr_t source)
{
    size_t offset = offsetof(struct fi_cq_err_entry, err_data_size) + sizeof entry->err_data_size;
    if (cq->domain->fabric->fid.api_version >= FI_VERSION(1, 20))
        memcpy((char *)entry + offset, &source, sizeof source);
}

static void write_failure(struct cq *cq, struct fi_cq_err_entry *entry, const struct op *op)
{
    bool truncated = op->error == EMSGSIZE && op->front_flags & FI_RECV;
    bool is_stranger = op->front_flags & FI_SOURCE_ERR;
    write_entry(entry, op, FI_CQ_FORMAT_TAGGED);
    entry->flags &= ~FI_SOURCE_ERR;
    if (is_stranger)
        cq->stranger = *fabric_op_of(op)->stranger;
    else
        entry->len = truncated ? op->buffer.size : 0;
    entry->olen = truncated ? op->length - op->buffer.size : 0;
    entry->err = truncated ? FI_ETRUNC : fabric_code(op->error);
    entry->prov_errno = op->error;
    write_source(cq, entry, truncated ? fabric_op_of(op)->source : FI_ADDR_NOTAVAIL);
    fabric_give_error_data(cq->domain->fabric, &entry->err_data, &entry->err_data_size,
                           &cq->stranger, is_stranger ? sizeof cq->stranger : 0);
}

static ssize_t cq_readerr(struct fid_cq *fid, struct fi_cq_err_entry *entry, uint64_t flags)
{
    (void)flags; /* libfabric defines none */
    struct cq *cq = cq_of(fid);
    worker_lock(cq->worker);
    bool failed = !list_empty(&cq->finished) && oldest(cq)->error;
    if (failed) {
        write_failure(cq, entry, oldest(cq));
        drop_any(oldest(cq));
        settle_if_empty(cq);
    }
    worker_unlock(cq->worker);
    return failed ? 1 : -FI_EAGAIN;
}

static const char *cq_strerror(struct fid_cq *fid, int error, const void *error_data, char *text,
                               size_t size)
{
    (void)fid, (void)error_data;
    return describe_error(error, text, size);
}

/* ---- Opening and closing ---- */

static int cq_retire(struct fid *fid)
{
    struct cq *cq = CONTAINER_OF(fid, struct cq, fid.fid);
    if (cq->bindings > 0)
        return -FI_EBUSY;
    while (!list_empty(&cq->finished))
        drop_any(oldest(cq));
    return 0;
}

static int cq_close(struct fid *fid)
{
    struct cq *cq = CONTAINER_OF(fid, struct cq, fid.fid);
    return wait_close_owner(&cq->wait, cq->domain, fid, cq_retire);
}

static int cq_control(struct fid *fid, int command, void *argument)
{
    return bell_control(CONTAINER_OF(fid, struct cq, fid.fid)->wait.bell, command, argument);
}

static struct fi_ops cq_fid_ops = FID_OPS(cq_close, UNSUPPORTED, cq_control);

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
    cq->domain = domain_of(domain);
    cq->worker = cq->domain->worker;
    struct wait_config waiting = {attr->wait_obj, attr->wait_set, cq->domain->fabric,
                                  .worker = cq->worker};
    int error = wait_open(&cq->wait, &waiting);
    if (error) {
        free(cq);
        return error;
    }
    if (attr->format == FI_CQ_FORMAT_UNSPEC)
        attr->format = FI_CQ_FORMAT_CONTEXT;
    cq->format = attr->format;
    cq->fid.fid = (struct fid){FI_CLASS_CQ, context, &cq_fid_ops};
    cq->fid.ops = cq->format == FI_CQ_FORMAT_TAGGED ? &cq_tagged_ops : &cq_ops;
    cq->has_thresholds = attr->wait_cond == FI_CQ_COND_THRESHOLD;
    list_init(&cq->finished);
    domain_adopt(cq->domain);
    *opened = &cq->fid;
    return 0;
}
