#include "provider/eq.h"

#include "provider/refuse.h"

#include <stdio.h>
#include <stdlib.h>

struct event {
    struct list link;
    uint32_t kind;
    int error; /* a failure's bytes are an fi_eq_entry */
    size_t size;
    char bytes[];
};

static struct eq *eq_of(struct fid *fid)
{
    return CONTAINER_OF(fid, struct eq, fid.fid);
}

static struct event *oldest(const struct eq *eq)
{
    return list_empty(&eq->events) ? NULL : list_first(&eq->events, struct event, link);
}

static void drop(struct eq *eq, struct event *event)
{
    list_remove(&event->link);
    free(event);
    if (list_empty(&eq->events))
        wait_settle(&eq->wait);
}

/* ---- Writing ---- */

static int append(struct eq *eq, uint32_t kind, int error, const void *bytes, size_t size)
{
    struct event *event = malloc(sizeof *event + size);
    if (!event)
        return -FI_ENOMEM;
    *event = (struct event){.kind = kind, .error = error, .size = size};
    if (size > 0)
        memcpy(event->bytes, bytes, size);
    pthread_mutex_lock(&eq->lock);
    list_append(&eq->events, &event->link);
    wait_notify(&eq->wait);
    pthread_mutex_unlock(&eq->lock);
    return 0;
}

int eq_report(struct eq *eq, uint32_t kind, struct fi_eq_entry entry, int error)
{
    return append(eq, kind, error, &entry, sizeof entry);
}

static ssize_t eq_write(struct fid_eq *fid, uint32_t kind, const void *bytes, size_t size,
                        uint64_t flags)
{
    struct eq *eq = eq_of(&fid->fid);
    if (flags)
        return -FI_EBADFLAGS;
    if (!eq->writable || (size > 0 && !bytes) || size > SSIZE_MAX)
        return -FI_EINVAL;
    int error = append(eq, kind, 0, bytes, size);
    return error ? error : (ssize_t)size;
}

/* ---- Reading ---- */

static ssize_t take_event(struct eq *eq, uint32_t *kind, void *bytes, size_t room, uint64_t flags)
{
    struct event *event = oldest(eq);
    if (!event)
        return -FI_EAGAIN;
    if (event->error)
        return -FI_EAVAIL;
    size_t size = event->size;
    if (size > room)
        return -FI_ETOOSMALL;
    if (kind)
        *kind = event->kind;
    if (size > 0)
        memcpy(bytes, event->bytes, size);
    if (!(flags & FI_PEEK))
        drop(eq, event);
    return (ssize_t)size;
}

static ssize_t eq_read(struct fid_eq *fid, uint32_t *kind, void *bytes, size_t room, uint64_t flags)
{
    struct eq *eq = eq_of(&fid->fid);
    if (flags & ~FI_PEEK)
        return -FI_EBADFLAGS;
    if (room > 0 && !bytes)
        return -FI_EINVAL;
    pthread_mutex_lock(&eq->lock);
    ssize_t result = take_event(eq, kind, bytes, room, flags);
    pthread_mutex_unlock(&eq->lock);
    return result;
}

static ssize_t eq_sread(struct fid_eq *fid, uint32_t *kind, void *bytes, size_t room, int timeout,
                        uint64_t flags)
{
    struct wait *wait = &eq_of(&fid->fid)->wait;
    if (!wait_may_block(wait))
        return -FI_EINVAL;
    uint64_t deadline = wait_deadline(timeout);
    for (;;) {
        ssize_t result = eq_read(fid, kind, bytes, room, flags);
        if (result != -FI_EAGAIN || clock_now() >= deadline)
            return result;
        int error = bell_sleep(wait->bell, deadline);
        if (error)
            return error == -FI_EINTR ? -FI_EAGAIN : error;
    }
}

static ssize_t eq_readerr(struct fid_eq *fid, struct fi_eq_err_entry *entry, uint64_t flags)
{
    struct eq *eq = eq_of(&fid->fid);
    if (!entry)
        return -FI_EINVAL;
    pthread_mutex_lock(&eq->lock);
    struct event *event = oldest(eq);
    bool failed = event && event->error;
    if (failed) {
        memcpy(entry, event->bytes, sizeof(struct fi_eq_entry));
        entry->err = entry->prov_errno = event->error;
        fabric_give_error_data(eq->fabric, &entry->err_data, &entry->err_data_size, NULL, 0);
        if (!(flags & FI_PEEK))
            drop(eq, event);
    }
    pthread_mutex_unlock(&eq->lock);
    return failed ? (ssize_t)sizeof *entry : -FI_EAGAIN;
}

const char *describe_error(int error, char *text, size_t size)
{
    if (!text || size == 0)
        return error_text(error);
    snprintf(text, size, "%s", error_text(error));
    return text;
}

static const char *eq_strerror(struct fid_eq *fid, int error, const void *error_data, char *text,
                               size_t size)
{
    (void)fid, (void)error_data;
    return describe_error(error, text, size);
}

/* ---- Binding, opening and closing ---- */

int eq_bind(struct eq **slot, struct fid *object, const struct fabric *fabric)
{
    if (*slot || !object || object->fclass != FI_CLASS_EQ || eq_of(object)->fabric != fabric)
        return -FI_EINVAL;
    *slot = eq_of(object);
    atomic_fetch_add(&(*slot)->bindings, 1);
    return 0;
}

void eq_unbind(struct eq *eq)
{
    if (eq)
        atomic_fetch_sub(&eq->bindings, 1);
}

static int eq_control(struct fid *fid, int command, void *argument)
{
    return bell_control(eq_of(fid)->wait.bell, command, argument);
}

static int eq_close(struct fid *fid)
{
    struct eq *eq = eq_of(fid);
    if (fabric_is_inherited(eq->fabric))
        return 0;
    if (atomic_load(&eq->bindings) > 0)
        return -FI_EBUSY;
    list_for_each_safe (at, &eq->events)
        free(CONTAINER_OF(at, struct event, link));
    wait_close(&eq->wait);
    pthread_mutex_destroy(&eq->lock);
    atomic_fetch_sub(&eq->fabric->children, 1);
    free(eq);
    return 0;
}

static struct fi_ops eq_fid_ops = FID_OPS(eq_close, UNSUPPORTED, eq_control);

static struct fi_ops_eq eq_ops = {
    .size = sizeof(struct fi_ops_eq),
    .read = eq_read,
    .readerr = eq_readerr,
    .write = eq_write,
    .sread = eq_sread,
    .strerror = eq_strerror,
};

int eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **opened,
            void *context)
{
    if (!attr || !opened)
        return -FI_EINVAL;
    if (attr->flags & ~(FI_WRITE | FI_AFFINITY))
        return -FI_EBADFLAGS;
    struct eq *eq = calloc(1, sizeof *eq);
    if (!eq)
        return -FI_ENOMEM;
    eq->fabric = fabric_of(fabric);
    struct wait_config waiting = {attr->wait_obj, attr->wait_set, .fabric = eq->fabric};
    int error = wait_open(&eq->wait, &waiting);
    if (error) {
        free(eq);
        return error;
    }
    eq->fid = (struct fid_eq){{FI_CLASS_EQ, context, &eq_fid_ops}, &eq_ops};
    eq->writable = attr->flags & FI_WRITE;
    pthread_mutex_init(&eq->lock, NULL);
    list_init(&eq->events);
    atomic_fetch_add(&eq->fabric->children, 1);
    *opened = &eq->fid;
    return 0;
}
