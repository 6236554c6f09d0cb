/* The three ways to insert into an address vector, and how each reports its outcome. */
#include "provider/av.h"
#include "provider/eq.h"
#include "provider/names.h"

#include <netdb.h>

/* One call's insertions. */
struct batch {
    struct av *av;
    fi_addr_t *indices;
    int *errors; /* with FI_SYNC_ERR */
    void *context;
    size_t tried;
    int inserted;
    int unreported; /* why the event queue has missed something */
};

static int batch_open(struct batch *batch, struct fid_av *fid, size_t count, fi_addr_t *indices,
                      uint64_t flags, void *context)
{
    struct av *av = av_of(fid);
    *batch = (struct batch){av, .context = context};
    batch->indices = indices;
    batch->errors = flags & FI_SYNC_ERR ? context : NULL;
    if (flags & ~(FI_MORE | (av->has_events ? 0 : FI_SYNC_ERR)))
        return -FI_EBADFLAGS;
    if (count > INT_MAX || (flags & FI_SYNC_ERR && !context))
        return -FI_EINVAL;
    return av->has_events && !av->eq ? -FI_ENOEQ : 0;
}

static void report_event(struct batch *batch, uint64_t data, int error)
{
    struct fi_eq_entry entry = {&batch->av->fid.fid, batch->context, data};
    int failure = eq_report(batch->av->eq, FI_AV_COMPLETE, entry, error);
    if (failure)
        batch->unreported = failure;
}

/* With an `error`, only records that this one has failed. */
static void batch_add(struct batch *batch, const struct address *address, int error)
{
    fi_addr_t index = FI_ADDR_NOTAVAIL;
    if (!error)
        error = av_add(batch->av, address, &index);
    if (batch->indices)
        batch->indices[batch->tried] = index;
    if (batch->errors)
        batch->errors[batch->tried] = -error;
    if (error && batch->av->has_events)
        report_event(batch, batch->tried, -error);
    batch->inserted += !error;
    batch->tried++;
}

static int batch_close(struct batch *batch)
{
    if (!batch->av->has_events)
        return batch->inserted;
    report_event(batch, (uint64_t)batch->inserted, 0);
    return batch->unreported;
}

int av_insert(struct fid_av *fid, const void *bytes, size_t count, fi_addr_t *indices,
              uint64_t flags, void *context)
{
    const struct address *addresses = bytes; /* packed, so at any alignment */
    struct batch batch;
    int error = batch_open(&batch, fid, count, indices, flags, context);
    if (error || (count > 0 && !addresses))
        return error ? error : -FI_EINVAL;
    for (size_t i = 0; i < count; i++)
        batch_add(&batch, &addresses[i], 0);
    return batch_close(&batch);
}

static void add_services(struct batch *batch, const char *node, const char *service, size_t count)
{
    struct address address;
    int error = name_resolve(node, service, 0, &address) ? -FI_EADDRNOTAVAIL : 0;
    for (size_t port = address.port, end = port + count; port < end; port++) {
        address.port = (uint16_t)port;
        batch_add(batch, &address, port > UINT16_MAX ? -FI_EINVAL : error);
    }
}

int av_insert_range(struct fid_av *fid, const char *node, size_t nodes, const char *service,
                    size_t services, fi_addr_t *indices, uint64_t flags, void *context)
{
    char name[NI_MAXHOST];
    if (!node || !service || nodes > INT_MAX || services > INT_MAX ||
        (nodes > 0 && name_step_node(node, nodes - 1, name, sizeof name)))
        return -FI_EINVAL;
    struct batch batch;
    int error = batch_open(&batch, fid, nodes * services, indices, flags, context);
    if (error)
        return error;
    for (size_t i = 0; i < nodes && services > 0; i++) {
        (void)name_step_node(node, i, name, sizeof name); /* the last one worked */
        add_services(&batch, name, service, services);
    }
    return batch_close(&batch);
}

int av_insert_service(struct fid_av *fid, const char *node, const char *service, fi_addr_t *index,
                      uint64_t flags, void *context)
{
    return av_insert_range(fid, node ? node : "localhost", 1, service, 1, index, flags, context);
}
