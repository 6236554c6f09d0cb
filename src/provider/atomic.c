#include "provider/atomic.h"

#include "provider/initiator.h"

_Static_assert((int)TYPE_UINT128 == (int)FI_UINT128 && (int)ATOMIC_MSWAP == (int)FI_MSWAP,
               "the engine numbers types and operations as libfabric does");

/* ---- What is valid ---- */

static ALWAYS_INLINE bool is_offered(enum atomic_form form, unsigned type, unsigned op)
{
    if (type > TYPE_UINT128 || !atomic_is_valid(op, type) ||
        atomic_compares(op) != (form == FORM_COMPARE))
        return false;
    if (op == ATOMIC_DIFF) /* in libfabric 1 that number is FI_ATOMIC_OP_LAST */
        return FI_MAJOR(fi_version()) >= 2;
    return form != FORM_PLAIN || atomic_has_operand(op);
}

static size_t bytes_max(enum atomic_form form)
{
    return form == FORM_COMPARE ? ATOMIC_BYTES_MAX / 2 : ATOMIC_BYTES_MAX;
}

static int find_count_max(enum atomic_form form, unsigned type, unsigned op, size_t *count)
{
    if (!is_offered(form, type, op))
        return -FI_EOPNOTSUPP;
    if (count)
        *count = bytes_max(form) / atomic_type_size(type);
    return 0;
}

int atomic_query(struct fid_domain *domain, enum fi_datatype type, enum fi_op op,
                 struct fi_atomic_attr *attr, uint64_t flags)
{
    (void)domain;
    if (flags & FI_TAGGED)
        return -FI_EOPNOTSUPP;
    if (flags && flags != FI_FETCH_ATOMIC && flags != FI_COMPARE_ATOMIC)
        return -FI_EBADFLAGS;
    enum atomic_form form = flags & FI_FETCH_ATOMIC ? FORM_FETCH : FORM_PLAIN;
    if (flags & FI_COMPARE_ATOMIC)
        form = FORM_COMPARE;
    int error = find_count_max(form, type, op, attr ? &attr->count : NULL);
    if (!error && attr)
        attr->size = atomic_type_size((enum atomic_type)type);
    return error;
}

static int plain_valid(struct fid_ep *fid, enum fi_datatype type, enum fi_op op, size_t *count)
{
    (void)fid;
    return find_count_max(FORM_PLAIN, type, op, count);
}

static int fetch_valid(struct fid_ep *fid, enum fi_datatype type, enum fi_op op, size_t *count)
{
    (void)fid;
    return find_count_max(FORM_FETCH, type, op, count);
}

static int compare_valid(struct fid_ep *fid, enum fi_datatype type, enum fi_op op, size_t *count)
{
    (void)fid;
    return find_count_max(FORM_COMPARE, type, op, count);
}

/* ---- The one body ---- */

/* False unless the arrays hold `count` elements together. */
static ALWAYS_INLINE bool set_elements(struct buffer *buffer, const struct fi_ioc *arrays,
                                       size_t array_count, size_t count, size_t element_size)
{
    if (unlikely(array_count > BUFFER_PIECES || (array_count > 0 && !arrays)))
        return false;
    buffer_set(buffer, NULL, 0);
    for (size_t i = 0; i < array_count; i++) {
        if (unlikely(arrays[i].count > count || (arrays[i].count > 0 && !arrays[i].addr)))
            return false;
        buffer->pieces[i] = (struct iovec){arrays[i].addr, arrays[i].count * element_size};
        buffer->size += arrays[i].count * element_size;
        buffer->count = i + 1;
    }
    return buffer->size == count * element_size;
}

static ALWAYS_INLINE bool set_buffers(struct call *call, const struct atomic_request *request,
                                      size_t size)
{
    const struct fi_msg_atomic *msg = request->msg;
    const struct fi_msg_fetch *results = &request->results;
    const struct fi_msg_compare *compares = &request->compares;
    size_t count = call->atomic.count;
    call->atomic.operands.size = call->atomic.compares.size = 0;
    return (!atomic_has_operand(call->atomic.op) ||
            set_elements(&call->atomic.operands, msg->msg_iov, msg->iov_count, count, size)) &&
           (request->form == FORM_PLAIN ||
            set_elements(&call->op->buffer, results->msg_iov, results->iov_count, count, size)) &&
           (request->form != FORM_COMPARE || set_elements(&call->atomic.compares, compares->msg_iov,
                                                          compares->iov_count, count, size));
}

static ALWAYS_INLINE int describe(struct ep *ep, const struct atomic_request *request,
                                  uint64_t flags, struct call *call)
{
    const struct fi_msg_atomic *msg = request->msg;
    if (unlikely(!is_offered(request->form, msg->datatype, msg->op)))
        return -FI_EOPNOTSUPP;
    call->atomic.op = (enum atomic_op)msg->op;
    call->atomic.type = (enum atomic_type)msg->datatype;
    size_t count = call->atomic.count = msg->rma_iov->count;
    size_t size = atomic_type_size(call->atomic.type);
    if (unlikely(count > ATOMIC_BYTES_MAX || count * size > bytes_max(request->form)))
        return -FI_EMSGSIZE;
    call->place = (struct place){msg->rma_iov->key, msg->rma_iov->addr};

    struct fi_msg_tagged common = {.addr = msg->addr, .context = msg->context, .data = msg->data};
    uint64_t kind = FI_ATOMIC | (request->form == FORM_PLAIN ? FI_WRITE : FI_READ);
    int error = describe_access(ep, &common, kind, flags, call);
    if (likely(!error) && unlikely(!set_buffers(call, request, size))) {
        op_free(call->op);
        return -FI_EINVAL;
    }
    return error;
}

int describe_atomic(struct ep *ep, const struct atomic_request *request, uint64_t flags,
                    struct call *call)
{
    const struct fi_msg_atomic *msg = request->msg;
    if (unlikely(flags & ~ACCESS_FLAGS))
        return -FI_EBADFLAGS;
    if (unlikely(!msg || msg->rma_iov_count != RMA_IOV_LIMIT || !msg->rma_iov))
        return -FI_EINVAL;
    return describe(ep, request, flags, call);
}

/* ---- The forms of call ---- */

/* The arguments of the calls that take no message. */
struct update {
    fi_addr_t peer;
    uint64_t address, key;
    enum fi_datatype type;
    enum fi_op op;
    void *context;
};

static ALWAYS_INLINE size_t count_elements(const struct fi_ioc *arrays, size_t array_count)
{
    size_t count = 0;
    for (size_t i = 0; arrays && i < min_u64(array_count, BUFFER_PIECES); i++)
        count += arrays[i].count;
    return count;
}

static ALWAYS_INLINE ssize_t post_update(struct ep *ep, const struct fi_ioc *operands, size_t count,
                                         struct update update, struct atomic_request request,
                                         uint64_t flags)
{
    size_t elements = request.form == FORM_PLAIN
                          ? count_elements(operands, count)
                          : count_elements(request.results.msg_iov, request.results.iov_count);
    struct fi_rma_ioc target = {update.address, elements, update.key};
    struct fi_msg_atomic msg = {operands, NULL,        count,     update.peer,    &target,
                                1,        update.type, update.op, update.context, 0};
    request.msg = &msg;
    struct call call;
    worker_lock(ep->worker);
    return submit_access(ep, describe(ep, &request, flags, &call), &call, FI_ATOMIC, flags);
}

static ssize_t post_msg(struct ep *ep, const struct atomic_request *request, uint64_t flags)
{
    struct call call;
    worker_lock(ep->worker);
    int error = describe_atomic(ep, request, flags, &call);
    return submit_access(ep, error, &call, FI_ATOMIC, flags & ~INJECT_CALL);
}

static ALWAYS_INLINE ssize_t plain_v(struct fid_ep *fid, const struct fi_ioc *operands, void **desc,
                                     size_t count, fi_addr_t peer, uint64_t address, uint64_t key,
                                     enum fi_datatype type, enum fi_op op, void *context)
{
    (void)desc;
    struct update update = {peer, address, key, type, op, context};
    struct atomic_request request = {.form = FORM_PLAIN};
    return post_update(ep_of(fid), operands, count, update, request, ep_of(fid)->tx.default_flags);
}

static ssize_t plain(struct fid_ep *fid, const void *operands, size_t count, void *desc,
                     fi_addr_t peer, uint64_t address, uint64_t key, enum fi_datatype type,
                     enum fi_op op, void *context)
{
    struct fi_ioc array = {(void *)operands, count};
    return plain_v(fid, &array, &desc, 1, peer, address, key, type, op, context);
}

static ssize_t plain_msg(struct fid_ep *fid, const struct fi_msg_atomic *msg, uint64_t flags)
{
    return post_msg(ep_of(fid), &(struct atomic_request){.form = FORM_PLAIN, .msg = msg}, flags);
}

static ssize_t plain_inject(struct fid_ep *fid, const void *operands, size_t count, fi_addr_t peer,
                            uint64_t address, uint64_t key, enum fi_datatype type, enum fi_op op)
{
    struct fi_ioc array = {(void *)operands, count};
    struct update update = {peer, address, key, type, op, NULL};
    struct atomic_request request = {.form = FORM_PLAIN};
    return post_update(ep_of(fid), &array, 1, update, request, INJECT_CALL);
}

static ALWAYS_INLINE ssize_t fetch_v(struct fid_ep *fid, const struct fi_ioc *operands, void **desc,
                                     size_t count, struct fi_ioc *results, void **result_desc,
                                     size_t result_count, fi_addr_t peer, uint64_t address,
                                     uint64_t key, enum fi_datatype type, enum fi_op op,
                                     void *context)
{
    (void)desc;
    struct update update = {peer, address, key, type, op, context};
    struct atomic_request request = {FORM_FETCH, .results = {results, result_desc, result_count}};
    return post_update(ep_of(fid), operands, count, update, request, ep_of(fid)->tx.default_flags);
}

static ssize_t fetch(struct fid_ep *fid, const void *operands, size_t count, void *desc,
                     void *results, void *result_desc, fi_addr_t peer, uint64_t address,
                     uint64_t key, enum fi_datatype type, enum fi_op op, void *context)
{
    struct fi_ioc operand_array = {(void *)operands, count}, result_array = {results, count};
    return fetch_v(fid, &operand_array, &desc, 1, &result_array, &result_desc, 1, peer, address,
                   key, type, op, context);
}

static ssize_t fetch_msg(struct fid_ep *fid, const struct fi_msg_atomic *msg,
                         struct fi_ioc *results, void **result_desc, size_t result_count,
                         uint64_t flags)
{
    struct atomic_request request = {FORM_FETCH, msg,
                                     .results = {results, result_desc, result_count}};
    return post_msg(ep_of(fid), &request, flags);
}

static ALWAYS_INLINE ssize_t compare_v(struct fid_ep *fid, const struct fi_ioc *operands,
                                       void **desc, size_t count, const struct fi_ioc *compares,
                                       void **compare_desc, size_t compare_count,
                                       struct fi_ioc *results, void **result_desc,
                                       size_t result_count, fi_addr_t peer, uint64_t address,
                                       uint64_t key, enum fi_datatype type, enum fi_op op,
                                       void *context)
{
    (void)desc;
    struct update update = {peer, address, key, type, op, context};
    struct atomic_request request = {FORM_COMPARE, .results = {results, result_desc, result_count},
                                     .compares = {compares, compare_desc, compare_count}};
    return post_update(ep_of(fid), operands, count, update, request, ep_of(fid)->tx.default_flags);
}

static ssize_t compare(struct fid_ep *fid, const void *operands, size_t count, void *desc,
                       const void *compares, void *compare_desc, void *results, void *result_desc,
                       fi_addr_t peer, uint64_t address, uint64_t key, enum fi_datatype type,
                       enum fi_op op, void *context)
{
    struct fi_ioc operand_array = {(void *)operands, count}, result_array = {results, count};
    struct fi_ioc compare_array = {(void *)compares, count};
    return compare_v(fid, &operand_array, &desc, 1, &compare_array, &compare_desc, 1, &result_array,
                     &result_desc, 1, peer, address, key, type, op, context);
}

static ssize_t compare_msg(struct fid_ep *fid, const struct fi_msg_atomic *msg,
                           const struct fi_ioc *compares, void **compare_desc, size_t compare_count,
                           struct fi_ioc *results, void **result_desc, size_t result_count,
                           uint64_t flags)
{
    struct atomic_request request = {FORM_COMPARE, msg,
                                     .results = {results, result_desc, result_count},
                                     .compares = {compares, compare_desc, compare_count}};
    return post_msg(ep_of(fid), &request, flags);
}

void ep_install_atomics(struct ep *ep, void *refusal)
{
#define ENTRY(call, direction) access_entry(ep, FI_ATOMIC | (direction), refusal, call)
    ep->atomic_ops = (struct fi_ops_atomic){
        .size = sizeof(struct fi_ops_atomic),
        .write = ENTRY(plain, FI_WRITE),
        .writev = ENTRY(plain_v, FI_WRITE),
        .writemsg = ENTRY(plain_msg, FI_WRITE),
        .inject = ENTRY(plain_inject, FI_WRITE),
        .readwrite = ENTRY(fetch, FI_READ),
        .readwritev = ENTRY(fetch_v, FI_READ),
        .readwritemsg = ENTRY(fetch_msg, FI_READ),
        .compwrite = ENTRY(compare, FI_READ),
        .compwritev = ENTRY(compare_v, FI_READ),
        .compwritemsg = ENTRY(compare_msg, FI_READ),
        .writevalid = access_entry(ep, FI_ATOMIC | FI_WRITE, NULL, plain_valid),
        .readwritevalid = access_entry(ep, FI_ATOMIC | FI_READ, NULL, fetch_valid),
        .compwritevalid = access_entry(ep, FI_ATOMIC | FI_READ, NULL, compare_valid),
    };
#undef ENTRY
}
