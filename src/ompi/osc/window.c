/* Making and freeing windows, and their targets. */
#include "ompi/osc/access.h"

#include "base/map.h"

#include <opal/util/proc.h>
#include <stdlib.h>
#include <unistd.h>

static struct list windows = {&windows, &windows};
static uint64_t last_key; /* never reused, so a late release of a lock finds no region */

/* ---- Targets ---- */

int target_meet(struct target *target)
{
    struct member member;
    int status = member_of(target->window->comm, target->rank, &member);
    worker_lock(front.worker);
    if (status == OMPI_SUCCESS && !target->remote.peer)
        target->remote = remote_of(member);
    worker_unlock(front.worker);
    return status;
}

int target_new(struct window *window, int rank, struct target **made)
{
    struct target *target = malloc(sizeof *target);
    if (!target)
        return MPI_ERR_NO_MEM;
    *target = (struct target){.card = window->cards[rank],
                              .window = window,
                              .rank = rank,
                              .lent.oldest = UINT64_MAX,
                              .copied.oldest = UINT64_MAX};
    struct list *lists[] = {&target->lent.transfers, &target->copied.transfers, &target->riders,
                            &target->busy_link, &target->unsettled_link};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        list_init(lists[i]);
    target->guard = mapping_find(&window->mapping, rank, &target->base);
    if (rank == window->rank) {
        target->guard = window->region.guard;
        target->base = (uintptr_t)window->region.memory.pieces[0].iov_base;
    }
    int status = target->guard ? MPI_SUCCESS : target_meet(target);
    *made = NULL;
    if (status == MPI_SUCCESS &&
        atomic_compare_exchange_strong(&window->targets[rank], made, target))
        *made = target;
    else
        free(target); /* another thread may have been quicker */
    return status;
}

void target_enter(struct target *target, enum target_state state)
{
    struct window *window = target->window;
    target->state = state;
    target->takes_lock = state == TARGET_UNASKED;
    list_append(&window->reached, &target->epoch_link);
    if (state == TARGET_UNASKED && !target->guard)
        list_append(&window->unsettled, &target->unsettled_link);
}

void target_leave(struct target *target)
{
    target->state = TARGET_CLOSED;
    list_remove(&target->epoch_link);
}

void target_await_post(const struct target *target)
{
    if (target->state != TARGET_UNPOSTED)
        return;
    struct blocked_call call;
    blocked_call_begin(&call, describe_post_wait, target);
    for (unsigned polls = 0; target->state == TARGET_UNPOSTED;)
        front_wait_a_little(&polls);
    blocked_call_end(&call);
}

/* ---- Windows ---- */

/* A neighbour may have died with one of the host's locks, and no engine holds a claim for it. */
static void on_lost_peer(const struct peer *peer)
{
    list_for_each (link, &windows) {
        struct window *window = CONTAINER_OF(link, struct window, link);
        const struct member *members = (struct member *)window->comm->c_pml_comm;
        for (size_t i = 0; i < window->mapping.count; i++) {
            if (members[window->mapping.neighbours[i].rank].peer == peer) {
                mapping_break_locks(&window->mapping);
                region_grant_locks(&window->region);
            }
        }
    }
}

static void describe_windows(struct status *status)
{
    list_for_each (link, &windows)
        describe_window(CONTAINER_OF(link, struct window, link), status);
}

static int exchange_cards(struct window *window, struct window_request request)
{
    struct card own;
    memset(&own, 0, sizeof own); /* its padding is sent too */
    own.key = window->region.key;
    own.size = request.size;
    own.host = hash_of_host();
    own.unit = request.unit;
    own.wants_own_pages = request.wants_own_pages;
    return COLLECTIVE(window, allgather, &own, sizeof own, MPI_BYTE, window->cards, sizeof own,
                      MPI_BYTE, );
}

static int expose(struct window *window, void *base, size_t size)
{
    buffer_set(&window->region.memory, base, size);
    worker_lock(front.worker);
    int status = region_add(front.worker, &window->region);
    if (status == 0)
        list_append(&windows, &window->link);
    front.lost_peer = on_lost_peer;
    front.describe_windows = describe_windows;
    worker_unlock(front.worker);
    return error_class(-status);
}

static int allocate(struct window *window, struct window_request request)
{
    uintptr_t base;
    struct guard *guard = mapping_find(&window->mapping, window->rank, &base);
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    if (guard)
        window->region.guard = guard;
    else if (window->is_shared && window->size > 1)
        return MPI_ERR_RMA_SHARED;
    else if (posix_memalign(&window->private_memory, request.size < page ? CACHE_LINE : page,
                            request.size) != 0)
        return MPI_ERR_NO_MEM;
    *request.base = guard ? (void *)base : window->private_memory;
    return expose(window, *request.base, request.size);
}

/* No rank leaves before every region exists. */
static int set_up(struct window *window, struct window_request request)
{
    if (request.flavor == MPI_WIN_FLAVOR_CREATE || request.flavor == MPI_WIN_FLAVOR_DYNAMIC) {
        int status = window->is_dynamic ? expose(window, NULL, SIZE_MAX)
                                        : expose(window, *request.base, request.size);
        return status != MPI_SUCCESS ? status : exchange_cards(window, request);
    }
    int status = exchange_cards(window, request);
    if (status == MPI_SUCCESS)
        status = mapping_open(window);
    if (status != MPI_SUCCESS)
        return status;
    int worst = allocate(window, request);
    status = COLLECTIVE(window, allreduce, MPI_IN_PLACE, &worst, 1, MPI_INT, MPI_MAX, );
    return first_failure(status, worst);
}

static void destroy(struct window *window)
{
    worker_lock(front.worker);
    if (!list_empty(&window->link))
        region_remove(front.worker, &window->region);
    list_remove(&window->link);
    worker_unlock(front.worker);
    for (int rank = 0; window->targets && rank < window->size; rank++)
        free(window->targets[rank]);
    if (window->comm)
        ompi_comm_free(&window->comm);
    mapping_close(&window->mapping);
    free(window->attachments.entries);
    free(window->private_memory);
    free((void *)window->targets);
    free(window->cards);
    free(window);
}

int window_open(ompi_communicator_t *comm, struct window_request request, struct window **opened)
{
    struct window *window = aligned_alloc(_Alignof(struct window), sizeof *window);
    if (!window)
        return MPI_ERR_NO_MEM;
    bool is_dynamic = request.flavor == MPI_WIN_FLAVOR_DYNAMIC;
    *window = (struct window){.size = ompi_comm_size(comm),
                              .rank = ompi_comm_rank(comm),
                              .win = request.win,
                              .is_dynamic = is_dynamic,
                              .is_shared = request.flavor == MPI_WIN_FLAVOR_SHARED,
                              .region = {.key = __atomic_add_fetch(&last_key, 1, __ATOMIC_RELAXED),
                                         .rights = ACCESS_READ | ACCESS_WRITE,
                                         .guard = &window->private_guard,
                                         .admits = is_dynamic ? attachments_admit : NULL}};
    struct list *lists[] = {&window->reached, &window->unsettled, &window->busy, &window->link};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        list_init(lists[i]);
    window->targets = calloc((size_t)window->size, sizeof *window->targets);
    window->cards = calloc((size_t)window->size, sizeof *window->cards);
    /* Not a duplicate, which would copy the application's attributes. */
    int status = window->targets && window->cards
                     ? ompi_comm_create(comm, comm->c_local_group, &window->comm)
                     : MPI_ERR_NO_MEM;
    if (status == MPI_SUCCESS)
        status = set_up(window, request);
    if (status == MPI_SUCCESS)
        *opened = window;
    else
        destroy(window);
    return status;
}

/* Programs do leave epochs open, and MPI_Finalize frees the windows that they leave. */
int window_close(struct window *window)
{
    passive_forget(window);
    int status = epoch_end(window);
    status = first_failure(status, COLLECTIVE(window, barrier, ));
    worker_lock(front.worker);
    for (int rank = 0; rank < window->size; rank++)
        while (window->targets[rank] && recv_cancel(front.endpoint, window->targets[rank]))
            continue;
    worker_unlock(front.worker);
    destroy(window);
    return status;
}
