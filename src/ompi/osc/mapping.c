/* The memory of allocated and shared windows: one memfd for each host, which its first rank makes.
 * It holds a header, a guard for each rank, and then their parts. */
#include "ompi/osc/window.h"

#include "base/fd.h"
#include "base/memfd.h"

#include <sodium.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct header {
    uint64_t
        cookie; /* hosts that were cloned may agree in their name and all of a `struct memfd` */
    struct guard guards[];
};

struct invitation {
    struct memfd file;
    uint64_t cookie;
};

/* Parts follow each other directly only where MPI promises that. False if they cannot fit. */
static bool lay_out(struct window *window)
{
    struct mapping *mapping = &window->mapping;
    bool is_contiguous = window->is_shared;
    for (int rank = 0; rank < window->size; rank++) {
        if (window->is_shared || window->cards[rank].host == window->cards[window->rank].host)
            mapping->neighbours[mapping->count++].rank = rank;
        is_contiguous &= !window->cards[rank].wants_own_pages;
    }
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    mapping->size = round_up(sizeof(struct header) + mapping->count * sizeof(struct guard), page);
    for (size_t i = 0; i < mapping->count; i++) {
        size_t size = window->cards[mapping->neighbours[i].rank].size;
        if (!is_contiguous)
            mapping->size = round_up(mapping->size, size < page ? CACHE_LINE : page);
        mapping->neighbours[i].offset = mapping->size;
        if (__builtin_add_overflow(mapping->size, size, &mapping->size) ||
            mapping->size > PTRDIFF_MAX)
            return false;
    }
    return true;
}

static struct invitation create(struct mapping *mapping)
{
    struct invitation invitation;
    randombytes_buf(&invitation.cookie, sizeof invitation.cookie);
    int fd = memfd_new("weft-window", mapping->size, &invitation.file);
    void *memory =
        fd < 0 ? MAP_FAILED : mmap(NULL, mapping->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory != MAP_FAILED) {
        mapping->memory = memory;
        ((struct header *)memory)->cookie = invitation.cookie;
    }
    return invitation;
}

static bool join(struct mapping *mapping, const struct invitation *invitation)
{
    if (!mapping->memory)
        mapping->memory = memfd_map(&invitation->file, mapping->size);
    return mapping->memory && ((struct header *)mapping->memory)->cookie == invitation->cookie;
}

static int share(struct window *window, struct invitation *invitations)
{
    struct mapping *mapping = &window->mapping;
    bool fits = lay_out(window), is_alone = mapping->count == 1;
    int first = mapping->neighbours[0].rank;
    struct invitation own = {.file.fd = -1};
    if (fits && !is_alone && first == window->rank)
        own = create(mapping);
    int status = COLLECTIVE(window, allgather, &own, sizeof own, MPI_BYTE, invitations, sizeof own,
                            MPI_BYTE, );
    int works = status == MPI_SUCCESS && (is_alone || (fits && join(mapping, &invitations[first])));
    if (!works)
        log_info("a window's memory cannot be shared with the other ranks of this host");
    if (status == MPI_SUCCESS)
        status = COLLECTIVE(window, allreduce, MPI_IN_PLACE, &works, 1, MPI_INT, MPI_LAND, );
    fd_close(own.file.fd);
    if (!works || is_alone)
        mapping_close(mapping);
    return status;
}

int mapping_open(struct window *window)
{
    struct mapping *mapping = &window->mapping;
    struct invitation *invitations = calloc((size_t)window->size, sizeof *invitations);
    mapping->neighbours = calloc((size_t)window->size, sizeof *mapping->neighbours);
    int status = invitations && mapping->neighbours ? share(window, invitations) : MPI_ERR_NO_MEM;
    free(invitations);
    return status;
}

void mapping_close(struct mapping *mapping)
{
    if (mapping->memory)
        munmap(mapping->memory, mapping->size);
    free(mapping->neighbours);
    *mapping = (struct mapping){0};
}

static int compare_ranks(const void *rank, const void *neighbour)
{
    return *(const int *)rank - ((const struct neighbour *)neighbour)->rank;
}

struct guard *mapping_find(const struct mapping *mapping, int rank, uintptr_t *base)
{
    const struct neighbour *found =
        mapping->memory
            ? bsearch(&rank, mapping->neighbours, mapping->count, sizeof *found, compare_ranks)
            : NULL;
    if (!found)
        return NULL;
    *base = (uintptr_t)mapping->memory + found->offset;
    return &((struct header *)mapping->memory)->guards[found - mapping->neighbours];
}

void mapping_break_locks(const struct mapping *mapping)
{
    for (size_t i = 0; i < mapping->count; i++) {
        struct guard *guard = &((struct header *)mapping->memory)->guards[i];
        guard->has_lost_sharer = guard->is_broken = true;
    }
}
