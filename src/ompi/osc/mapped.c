/* Accesses to memory that this process has mapped. */
#include "ompi/osc/access.h"

#include "base/copy.h"

#include <stdlib.h>

static ALWAYS_INLINE struct typed_data mapped_data(const struct target *target,
                                                   const struct access *access)
{
    struct typed_data data = access->target;
    data.base = (void *)(target->base + (uintptr_t)data.base);
    return data;
}

static NOINLINE int copy_scattered(struct typed_data to, struct typed_data from, size_t size)
{
    struct buffer source, sink;
    if (!describe_data(&source, from, PACKING))
        return MPI_ERR_NO_MEM;
    bool has_memory = describe_data(&sink, to, UNPACKING);
    if (has_memory && !buffer_is_generic(&source)) {
        buffer_write(&sink, 0, start_of(from), size);
    } else if (has_memory && !buffer_is_generic(&sink)) {
        buffer_read(&source, 0, start_of(to), size);
    } else if (has_memory) {
        char packed[8 * KIB];
        for (size_t at = 0; at < size; at += sizeof packed) {
            buffer_read(&source, at, packed, min_u64(size - at, sizeof packed));
            buffer_write(&sink, at, packed, min_u64(size - at, sizeof packed));
        }
    }
    if (has_memory)
        release_data(&sink);
    release_data(&source);
    return has_memory ? MPI_SUCCESS : MPI_ERR_NO_MEM;
}

/* The target may be polling a word. A rank may also name the same memory on both sides. */
static ALWAYS_INLINE int copy(struct typed_data to, struct typed_data from, size_t size)
{
    if (unlikely(!is_contiguous(to) || !is_contiguous(from)))
        return copy_scattered(to, from, size);
    if (!copy_word(start_of(to), start_of(from), size))
        memmove(start_of(to), start_of(from), size);
    return MPI_SUCCESS;
}

/* ---- Accumulates ---- */

static ALWAYS_INLINE int apply(const struct target *target, const struct access *access,
                               struct site site, size_t size, struct atomic_arrays arrays)
{
    return error_class(guard_apply(target->guard, site, access->op, access->type,
                                   size / atomic_type_size(access->type), arrays));
}

/* Where a range of a buffer lies, or with `packed` where it is to be staged. */
static char *part_of(const struct buffer *buffer, size_t offset, char *packed)
{
    if (buffer_is_generic(buffer))
        return packed;
    return buffer->size > 0 ? (char *)buffer->pieces[0].iov_base + offset : NULL;
}

static int apply_in_steps(const struct target *target, const struct access *access,
                          struct site site, const struct buffer *origin,
                          const struct buffer *result)
{
    int status = MPI_SUCCESS;
    for (size_t size; site.offset < access->size && status == MPI_SUCCESS; site.offset += size) {
        char operands[ATOMIC_BYTES_MAX], old_values[ATOMIC_BYTES_MAX];
        size = min_u64(access->size - site.offset, step_of(access));
        if (buffer_is_generic(origin))
            buffer_read(origin, site.offset, operands, size);
        struct atomic_arrays arrays = {.operands = part_of(origin, site.offset, operands),
                                       .old_values = part_of(result, site.offset, old_values)};
        status = apply(target, access, site, size, arrays);
        if (buffer_is_generic(result) && status == MPI_SUCCESS)
            buffer_write(result, site.offset, old_values, size);
    }
    return status;
}

static NOINLINE int accumulate_in_general(const struct target *target, const struct access *access)
{
    struct typed_data data = mapped_data(target, access);
    struct scattered *layout = is_contiguous(data) ? NULL : scattered_new(data);
    struct site site = layout ? (struct site){layout->base, layout->nodes, 0}
                              : (struct site){.base = (uintptr_t)start_of(data)};
    struct buffer origin = {0}, result = {0};
    bool has_memory = (layout || is_contiguous(data)) &&
                      (!access->origin.type || describe_data(&origin, access->origin, PACKING)) &&
                      (!access->result.type || describe_data(&result, access->result, UNPACKING));
    int status =
        has_memory ? apply_in_steps(target, access, site, &origin, &result) : MPI_ERR_NO_MEM;
    release_data(&result);
    release_data(&origin);
    free(layout);
    return status;
}

static ALWAYS_INLINE bool is_run(struct typed_data data)
{
    return !data.type || is_contiguous(data);
}

/* Old values are staged, since programs pass one variable as operand and result. */
static ALWAYS_INLINE int accumulate(const struct target *target, const struct access *access)
{
    char old_values[CACHE_LINE];
    if (unlikely(access->size > sizeof old_values || !is_run(access->target) ||
                 !is_run(access->origin) || !is_run(access->result)))
        return accumulate_in_general(target, access);
    struct atomic_arrays arrays = {.operands =
                                       access->origin.type ? start_of(access->origin) : NULL,
                                   .compares = access->compare,
                                   .old_values = access->result.type ? old_values : NULL};
    struct site site = {.base = (uintptr_t)start_of(mapped_data(target, access))};
    int status = apply(target, access, site, access->size, arrays);
    if (access->result.type && likely(status == MPI_SUCCESS))
        copy_short(start_of(access->result), old_values, access->size);
    return status;
}

/* ---- Any access ---- */

static bool is_attached_run(const void *region, uint64_t address, uint64_t size)
{
    return region_contains(region, address, size);
}

/* The only mapped target of a dynamic window is this process. */
static NOINLINE int check_attached(const struct region *region, struct typed_data data)
{
    struct scattered *layout = scattered_new(data);
    if (!layout)
        return MPI_ERR_NO_MEM;
    worker_lock(front.worker);
    bool is_attached = typemap_all(layout->nodes, layout->base, is_attached_run, region);
    worker_unlock(front.worker);
    free(layout);
    return is_attached ? MPI_SUCCESS : MPI_ERR_RMA_RANGE;
}

ALWAYS_INLINE int access_mapped(struct target *target, const struct access *access)
{
    struct window *window = target->window;
    int status = window->is_dynamic ? check_attached(&window->region, access->target) : MPI_SUCCESS;
    if (unlikely(status != MPI_SUCCESS))
        return status;
    if (!access->result.type)
        atomic_store_explicit(&window->has_stored, true, memory_order_relaxed);
    if (access->kind == PUT)
        return copy(mapped_data(target, access), access->origin, access->size);
    if (access->kind == GET)
        return copy(access->result, mapped_data(target, access), access->size);
    return accumulate(target, access);
}
