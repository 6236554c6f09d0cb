/* Writes, reads and atomics, each checked against what its target's memory holds. A target may
 * revoke a region at any time, which withdraws the transfers that are under way. */
#include "process.h"

#include "engine/access.h"

#include <inttypes.h>

/* A region for one write or read, or for one contact's additions. */
struct exposure {
    struct region region;
    struct list link;
    struct user_buffer *memory; /* null once it is being revoked */
    uint32_t user;              /* the endpoint that adds to it */
    uint64_t additions;
};

struct access {
    struct list link;
    enum access_kind kind;
    struct contact *contact;
    uint32_t from, to;
    struct exposure *exposure;
    struct user_buffer *memory;
    uint64_t earlier_additions;
};

static struct list pending;
static uint64_t keys_used;

void accesses_start(void)
{
    list_init(&pending);
    keys_used = 0;
}

/* Null if memory has run out. */
static struct exposure *expose(struct process *target, const char *contents, size_t size)
{
    struct exposure *exposure = world_alloc(sizeof *exposure);
    exposure->region = (struct region){.key = ++keys_used, .rights = ACCESS_READ | ACCESS_WRITE};
    exposure->memory = user_buffer_new(target, contents, size);
    buffer_set(&exposure->region.memory, exposure->memory->bytes, size);
    process_enter(target);
    if (region_add(target->worker, &exposure->region) < 0) {
        user_buffer_retire(exposure->memory);
        return NULL;
    }
    list_append(&target->regions, &exposure->link);
    return exposure;
}

static void revoke_region(struct process *process, struct list *link)
{
    struct exposure *exposure = CONTAINER_OF(link, struct exposure, link);
    struct user_buffer *memory = exposure->memory;
    trace("revokes region %" PRIu64, exposure->region.key);
    exposure->memory = NULL;
    list_remove(link);
    region_remove(process->worker, &exposure->region);
    user_buffer_retire(memory);
}

void regions_revoke_one(void *argument)
{
    struct process *process = argument;
    if (!list_empty(&process->regions))
        revoke_region(process, process->regions.prev);
}

void regions_revoke_all(struct process *process)
{
    while (!list_empty(&process->regions))
        revoke_region(process, process->regions.next);
}

static bool is_exposed(const struct access *access)
{
    return access->exposure->memory && process_has_endpoint(access->contact->other, access->to);
}

static bool may_fail(const struct access *access)
{
    return !is_exposed(access) || contact_is_excused(access->contact) ||
           !process_has_endpoint(access->contact->self, access->from);
}

static void check_result(const struct access *access)
{
    uint64_t key = access->exposure->region.key;
    const struct user_buffer *memory = access->memory;
    uint64_t old_value;
    switch (access->kind) {
    case ACCESS_KIND_WRITE:
        require(!is_exposed(access) ||
                    !memcmp(access->exposure->memory->bytes, pattern_of(key), memory->size),
                "the write to region %" PRIu64 " is corrupt", key);
        break;
    case ACCESS_KIND_READ:
        require(!memcmp(memory->bytes, pattern_of(key), memory->size),
                "the read of region %" PRIu64 " is corrupt", key);
        break;
    case ACCESS_KIND_ADD:
        memcpy(&old_value, memory->bytes, sizeof old_value);
        require(old_value == access->earlier_additions ||
                    (old_value < access->earlier_additions && may_fail(access)),
                "addition %" PRIu64 " found %" PRIu64, access->earlier_additions, old_value);
    }
}

static void on_done(struct op *op)
{
    struct access *access = op->context;
    trace("access to region %" PRIu64 ": %s", access->exposure->region.key, strerror(op->error));
    if (op->error)
        require(may_fail(access), "an access failed: %s", strerror(op->error));
    else
        check_result(access);
    list_remove(&access->link);
    user_buffer_retire(access->memory);
    op_free(op);
}

/* One that has been revoked, with its target's endpoint or alone, is replaced. So is one whose
 * initiator has replaced its endpoint, which may have dropped additions. */
static struct exposure *counter_of(struct contact *contact)
{
    static const uint64_t zero;
    uint32_t from = contact->self->address.endpoint;
    if (!contact->counter || !contact->counter->memory || contact->counter->user != from) {
        contact->counter = expose(contact->other, (const char *)&zero, sizeof zero);
        if (!contact->counter)
            return NULL;
        contact->counter->user = from;
    }
    return contact->counter;
}

static void start(struct op *op, struct access *access)
{
    struct place place = {access->exposure->region.key, 0};
    uint64_t one = 1;
    struct buffer operand;
    buffer_set(&operand, &one, sizeof one);
    if (access->kind == ACCESS_KIND_WRITE) {
        write_start(op, place);
    } else if (access->kind == ACCESS_KIND_READ) {
        read_start(op, place);
    } else {
        access->earlier_additions = access->exposure->additions++;
        atomic_start(op, place,
                     &(struct atomic_call){
                         .op = ATOMIC_SUM, .type = TYPE_UINT64, .count = 1, .operands = &operand});
    }
}

void access_start(struct contact *contact, enum access_kind kind, size_t size)
{
    struct process *self = contact->self, *target = contact->other;
    if (!target->endpoint || !target->is_idle)
        return;
    const char *contents = pattern_of(keys_used + 1);
    size = kind == ACCESS_KIND_ADD ? sizeof(uint64_t) : size;
    struct exposure *exposure =
        kind == ACCESS_KIND_ADD ? counter_of(contact)
                                : expose(target, kind == ACCESS_KIND_READ ? contents : NULL, size);
    struct remote remote;
    struct op *op = exposure && contact_use(contact, &remote) ? op_new(self->endpoint, 0) : NULL;
    if (!op)
        return;
    trace("access of kind %d to region %" PRIu64 " of %s: %zu bytes", kind, exposure->region.key,
          target->name, size);
    struct access *access = world_alloc(sizeof *access);
    *access = (struct access){
        .kind = kind,
        .contact = contact,
        .from = self->address.endpoint,
        .to = remote.endpoint,
        .exposure = exposure,
        .memory = user_buffer_new(self, kind == ACCESS_KIND_WRITE ? contents : NULL, size)};
    list_append(&pending, &access->link);
    user_buffer_describe(access->memory, &op->buffer);
    op->remote = remote;
    op->context = access;
    op->complete = on_done;
    start(op, access);
}

void accesses_check_complete(void)
{
    list_for_each (link, &pending) {
        const struct access *access = CONTAINER_OF(link, struct access, link);
        require(access->contact->self->state == PROCESS_KILLED,
                "the access to region %" PRIu64 " is stuck", access->exposure->region.key);
    }
}
