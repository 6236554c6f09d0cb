#include "provider/av.h"

#include "provider/eq.h"
#include "provider/mpich.h"
#include "provider/names.h"
#include "provider/refuse.h"

#include <stdio.h>
#include <stdlib.h>

enum { FIRST_CAPACITY = 16 };

static bool holds(const struct av *av, fi_addr_t index)
{
    return index < av->count && av->slots[index].used;
}

/* ---- The index of senders ---- */

/* The map holds each index plus one, so that its null is FI_ADDR_NOTAVAIL. */
fi_addr_t av_find_source(const struct av *av, uint64_t source)
{
    return (fi_addr_t)(uintptr_t)map_get(&av->sources, source) - 1;
}

static int set_source(struct av *av, uint64_t source, fi_addr_t index)
{
    return map_put(&av->sources, source, (void *)(uintptr_t)(index + 1));
}

static int index_slot(struct av *av, fi_addr_t index)
{
    uint64_t source = address_source(&av->slots[index].address);
    fi_addr_t first = av_find_source(av, source);
    if (first == FI_ADDR_NOTAVAIL) {
        av->slots[index].next = FI_ADDR_NOTAVAIL;
        return set_source(av, source, index);
    }
    av->slots[index].next = av->slots[first].next;
    av->slots[first].next = index;
    return 0;
}

static void unindex_slot(struct av *av, fi_addr_t index)
{
    uint64_t source = address_source(&av->slots[index].address);
    fi_addr_t at = av_find_source(av, source);
    fi_addr_t next = av->slots[index].next;
    if (at != index) {
        while (at != FI_ADDR_NOTAVAIL && av->slots[at].next != index)
            at = av->slots[at].next;
        if (at != FI_ADDR_NOTAVAIL) /* or else memory ran out when it was resolved */
            av->slots[at].next = next;
        return;
    }
    map_remove(&av->sources, source);
    if (next != FI_ADDR_NOTAVAIL)
        (void)set_source(av, source, next); /* it takes the room just freed */
}

int av_index_sources(struct av *av)
{
    if (av->indexed)
        return 0;
    for (fi_addr_t index = 0; index < av->count; index++) {
        int error = holds(av, index) ? index_slot(av, index) : 0;
        if (error) {
            map_clear(&av->sources);
            return error;
        }
    }
    av->indexed = true;
    return 0;
}

/* ---- Views ---- */

void av_view_open(struct av_view *view, struct av *av, struct endpoint *endpoint)
{
    *view = (struct av_view){.av = av, .endpoint = endpoint};
    list_append(&av->views, &view->link);
}

static void view_forget(struct av_view *view, fi_addr_t index)
{
    if (index < view->count && view->remotes[index].peer) {
        remote_close(view->remotes[index]);
        view->remotes[index].peer = NULL;
    }
}

void av_view_close(struct av_view *view)
{
    for (fi_addr_t index = 0; index < view->count; index++)
        view_forget(view, index);
    free(view->remotes);
    list_remove(&view->link);
}

COLD int av_view_fill(struct av_view *view, fi_addr_t index)
{
    const struct av *av = view->av;
    if (!holds(av, index))
        return -FI_EINVAL;
    if (index >= view->count) {
        struct remote *remotes = reallocarray(view->remotes, av->capacity, sizeof *remotes);
        if (!remotes)
            return -FI_ENOMEM;
        memset(remotes + view->count, 0, (av->capacity - view->count) * sizeof *remotes);
        view->remotes = remotes;
        view->count = av->capacity;
    }
    struct remote remote;
    int error = remote_open(view->endpoint, &av->slots[index].address, &remote);
    if (!error)
        view->remotes[index] = remote;
    return error;
}

static void replace_address(struct av *av, fi_addr_t index, const struct address *address)
{
    if (av->indexed)
        unindex_slot(av, index);
    av->slots[index].address = *address;
    if (av->indexed && index_slot(av, index))
        log_error("no memory to index %s as a source", address_format(address).text);
}

COLD void av_resolve(struct av *av, const struct endpoint *endpoint, const struct peer *named,
                     const struct address *address)
{
    list_for_each (at, &av->views) {
        struct av_view *view = CONTAINER_OF(at, struct av_view, link);
        for (fi_addr_t index = 0; view->endpoint == endpoint && index < view->count; index++) {
            if (view->remotes[index].peer == named) {
                replace_address(av, index, address);
                view_forget(view, index);
                av_view_fill(view, index); /* or the engine would take the service for unwanted */
            }
        }
    }
}

/* ---- Inserting and removing ---- */

static void add_vacancy(struct av *av, fi_addr_t index)
{
    size_t at = av->vacancy_count++;
    for (; at > 0 && av->vacancies[(at - 1) / 2] > index; at = (at - 1) / 2)
        av->vacancies[at] = av->vacancies[(at - 1) / 2];
    av->vacancies[at] = index;
}

static fi_addr_t take_lowest_vacancy(struct av *av)
{
    fi_addr_t *heap = av->vacancies;
    fi_addr_t lowest = heap[0], last = heap[--av->vacancy_count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < av->vacancy_count; at = child) {
        child += child + 1 < av->vacancy_count && heap[child + 1] < heap[child];
        if (last < heap[child])
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return lowest;
}

/* The heap grows with the slots, so that a removal cannot fail. */
static bool grow(struct av *av)
{
    size_t capacity = max_u64(2 * av->capacity, FIRST_CAPACITY);
    fi_addr_t *vacancies = reallocarray(av->vacancies, capacity, sizeof *vacancies);
    if (!vacancies)
        return false;
    av->vacancies = vacancies;
    struct av_slot *slots = reallocarray(av->slots, capacity, sizeof *slots);
    if (!slots)
        return false;
    av->slots = slots;
    av->capacity = capacity;
    return true;
}

/* fi_av(3) promises the lowest free index. */
static fi_addr_t take_slot(struct av *av)
{
    if (av->vacancy_count > 0)
        return take_lowest_vacancy(av);
    return av->count < av->capacity || grow(av) ? av->count++ : FI_ADDR_NOTAVAIL;
}

static void free_slot(struct av *av, fi_addr_t index)
{
    av->slots[index].used = false;
    add_vacancy(av, index);
}

static int check_address(const struct address *address)
{
    int error = address_check(address);
    if (error == -EPROTONOSUPPORT)
        log_error("an address is of wire version %u, and this weft speaks version %u: "
                  "every process must run a release with the same one",
                  (unsigned)address->version, (unsigned)WIRE_VERSION);
    else if (error)
        log_error("an address given to fi_av_insert is not one of weft's");
    else if (address_is_named(address) && address->port == 0)
        log_error("an address given to fi_av_insert names no service: give fi_getinfo one, "
                  "or use the address from fi_getname");
    else
        return 0;
    return -FI_EINVAL;
}

static int insert_one(struct av *av, const struct address *address, fi_addr_t *inserted)
{
    int error = check_address(address);
    if (error)
        return error;
    fi_addr_t index = take_slot(av);
    if (index == FI_ADDR_NOTAVAIL)
        return -FI_ENOMEM;
    av->slots[index] = (struct av_slot){.address = *address, .used = true};
    error = av->indexed ? index_slot(av, index) : 0;
    if (error) {
        free_slot(av, index);
        return error;
    }
    worker_expect(av->domain->worker, address);
    *inserted = index;
    return 0;
}

int av_add(struct av *av, const struct address *address, fi_addr_t *index)
{
    struct address target = name_as_target(address);
    worker_lock_for_control(av->domain->worker);
    int error = insert_one(av, &target, index);
    worker_unlock_for_control(av->domain->worker);
    return error;
}

static void remove_one(struct av *av, fi_addr_t index)
{
    list_for_each (at, &av->views)
        view_forget(CONTAINER_OF(at, struct av_view, link), index);
    if (av->indexed)
        unindex_slot(av, index);
    free_slot(av, index);
}

static int av_remove(struct fid_av *fid, fi_addr_t *indices, size_t count, uint64_t flags)
{
    struct av *av = av_of(fid);
    if (flags)
        return -FI_EBADFLAGS;
    if (count > 0 && !indices)
        return -FI_EINVAL;
    if (worker_is_inherited(av->domain->worker))
        return 0;

    int error = 0;
    worker_lock_for_control(av->domain->worker);
    for (size_t i = 0; i < count; i++) {
        if (holds(av, indices[i]))
            remove_one(av, indices[i]);
        else
            error = -FI_EINVAL;
    }
    worker_unlock_for_control(av->domain->worker);
    return error;
}

/* ---- Looking up ---- */

static int av_lookup(struct fid_av *fid, fi_addr_t index, void *address, size_t *size)
{
    struct av *av = av_of(fid);
    if (!size || (*size > 0 && !address))
        return -FI_EINVAL;
    worker_lock_for_control(av->domain->worker);
    bool found = holds(av, index);
    if (found && *size > 0)
        memcpy(address, &av->slots[index].address, min_u64(*size, sizeof(struct address)));
    worker_unlock_for_control(av->domain->worker);
    if (!found)
        return -FI_EINVAL;
    *size = sizeof(struct address);
    return 0;
}

static const char *av_straddr(struct fid_av *fid, const void *address, char *text, size_t *size)
{
    (void)fid;
    if (!address || !size)
        return NULL;
    struct address_text whole = {"not a weft address"};
    if (address_check(address) == 0)
        whole = address_format(address);
    *size = (size_t)snprintf(text, text ? *size : 0, "%s", whole.text) + 1;
    return text;
}

/* ---- Opening and closing ---- */

static int av_retire(struct fid *fid)
{
    struct av *av = CONTAINER_OF(fid, struct av, fid.fid);
    if (!list_empty(&av->views))
        return -FI_EBUSY;
    mpich_note_ranks(av);
    map_clear(&av->sources);
    free(av->slots);
    free(av->vacancies);
    eq_unbind(av->eq);
    return 0;
}

static int av_close(struct fid *fid)
{
    return domain_close_child(CONTAINER_OF(fid, struct av, fid.fid)->domain, fid, av_retire);
}

static int av_bind(struct fid *fid, struct fid *object, uint64_t flags)
{
    struct av *av = CONTAINER_OF(fid, struct av, fid.fid);
    return flags ? -FI_EBADFLAGS : eq_bind(&av->eq, object, av->domain->fabric);
}

static struct fi_ops av_fid_ops = FID_OPS(av_close, av_bind, UNSUPPORTED);

static struct fi_ops_av av_ops = {
    .size = sizeof(struct fi_ops_av),
    .insert = av_insert,
    .remove = av_remove,
    .lookup = av_lookup,
    .straddr = av_straddr,
    .insertsvc = av_insert_service,
    .insertsym = av_insert_range,
    .av_set = UNSUPPORTED,
};

int av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **opened,
            void *context)
{
    if (!attr || !opened || attr->type > FI_AV_TABLE)
        return -FI_EINVAL;
    if (attr->name || attr->flags & FI_READ)
        return -FI_ENOSYS; /* shared */
    if (attr->flags & ~(FI_SYMMETRIC | FI_EVENT))
        return -FI_EBADFLAGS;
    struct av *av = calloc(1, sizeof *av);
    if (!av)
        return -FI_ENOMEM;
    if (attr->type == FI_AV_UNSPEC)
        attr->type = FI_AV_TABLE;
    av->fid.fid = (struct fid){FI_CLASS_AV, context, &av_fid_ops};
    av->fid.ops = &av_ops;
    av->domain = domain_of(domain);
    av->has_events = attr->flags & FI_EVENT;
    list_init(&av->views);
    domain_adopt(av->domain);
    *opened = &av->fid;
    return 0;
}
