#include "shmem/segments.h"

#include "shmem/heap.h"
#include "shmem/memory.h"

#include <errno.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SEGMENTS_MAX = 16, ALL_RIGHTS = ACCESS_READ | ACCESS_WRITE };

/* A segment's key is its index, and addresses in it are offsets, so they mean the same on every PE
 * wherever the program was loaded. The heap is first. */
static struct region segments[SEGMENTS_MAX];
static size_t segment_count;

static void add_segment(uintptr_t start, uintptr_t end, unsigned rights)
{
    if (start >= end || segment_count == SEGMENTS_MAX)
        return;
    struct region *segment = &segments[segment_count];
    *segment = (struct region){.key = segment_count++, .rights = rights};
    buffer_set(&segment->memory, (void *)start, end - start);
}

/* The loader makes the start of the writable data read-only once it has relocated it. */
static uintptr_t end_of_relocated(const struct dl_phdr_info *program)
{
    for (size_t i = 0; i < program->dlpi_phnum; i++)
        if (program->dlpi_phdr[i].p_type == PT_GNU_RELRO)
            return program->dlpi_addr + program->dlpi_phdr[i].p_vaddr +
                   program->dlpi_phdr[i].p_memsz;
    return 0;
}

static int add_program(struct dl_phdr_info *program, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (size_t i = program->dlpi_phnum; i-- > 0;) { /* the writable data is last, and used most */
        const ElfW(Phdr) *header = &program->dlpi_phdr[i];
        uintptr_t start = program->dlpi_addr + header->p_vaddr;
        uintptr_t end = start + header->p_memsz;
        uintptr_t writable =
            header->p_flags & PF_W ? min_u64(max_u64(start, end_of_relocated(program)), end) : end;
        if (header->p_type == PT_LOAD && header->p_flags & PF_R) {
            add_segment(writable, end, ALL_RIGHTS);
            add_segment(start, writable, ACCESS_READ);
        }
    }
    return 1; /* the program comes first; libraries' data is not symmetric */
}

static char *reserve(char *hint, size_t size)
{
    char *area = mmap(hint, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return area == MAP_FAILED ? NULL : area;
}

/* It needs no address space to spare: it asks for the aligned places below the kernel's choice. */
static char *reserve_by_trial(size_t size)
{
    char *area = reserve(NULL, size);
    uintptr_t place = (uintptr_t)area - (uintptr_t)area % HEAP_ALIGNMENT_MAX;
    for (; area && (uintptr_t)area % HEAP_ALIGNMENT_MAX != 0; place -= HEAP_ALIGNMENT_MAX) {
        munmap(area, size);
        errno = ENOMEM;
        area = place > 0 ? reserve((char *)place, size) : NULL;
    }
    return area;
}

static char *reserve_aligned(size_t size)
{
    char *area = reserve(NULL, size + HEAP_ALIGNMENT_MAX);
    if (!area)
        return reserve_by_trial(size);
    size_t lead = -(uintptr_t)area % HEAP_ALIGNMENT_MAX;
    munmap(area, lead);
    munmap(area + lead + size, HEAP_ALIGNMENT_MAX - lead);
    return area + lead;
}

static char *map_aligned(int fd, size_t size)
{
    int flags = MAP_SHARED | MAP_FIXED | (fd < 0 ? MAP_ANONYMOUS | MAP_NORESERVE : 0);
    char *area = reserve_aligned(size);
    char *heap = area ? mmap(area, size, PROT_READ | PROT_WRITE, flags, fd, 0) : MAP_FAILED;
    return heap == MAP_FAILED ? NULL : heap;
}

/* A file in /dev/shm would be no substitute for a memfd: it raises SIGBUS once that is full. */
struct memfd segments_create(const char *routine, size_t size)
{
    struct memfd file;
    job.heap_size = round_up(max_u64(size, 1), (size_t)sysconf(_SC_PAGESIZE));
    int fd = memfd_new("weft-shmem-heap", job.heap_size, &file);
    if (fd < 0)
        log_info("the symmetric heap cannot be shared: %s", error_text(-fd));
    if (!(job.heap = map_aligned(fd, job.heap_size)))
        fatal(routine, "cannot create a symmetric heap of %zu bytes (SHMEM_SYMMETRIC_SIZE): %s",
              size, error_text(errno));
    madvise(job.heap, job.heap_size, MADV_DONTDUMP); /* a dump would touch every page */
    segment_count = 0;
    add_segment((uintptr_t)job.heap, (uintptr_t)job.heap + job.heap_size, ALL_RIGHTS);
    dl_iterate_phdr(add_program, NULL);
    return file;
}

char *segments_map_heap(const struct memfd *file)
{
    char *heap = memfd_map(file, job.heap_size);
    if (!heap)
        return NULL;
    madvise(heap, job.heap_size, MADV_DONTFORK);
    madvise(heap, job.heap_size, MADV_DONTDUMP);
    return heap;
}

void segments_register(const char *routine, struct worker *worker)
{
    for (size_t i = 0; i < segment_count; i++)
        if (region_add(worker, &segments[i]) < 0)
            out_of_memory(routine);
}

void segments_destroy(void)
{
    munmap(job.heap, segments[0].memory.size);
    segment_count = 0;
}

const struct region *segment_of(const void *address, size_t size)
{
    for (const struct region *segment = segments; segment < segments + segment_count; segment++) {
        uint64_t offset = place_in(segment, address).address;
        if (offset < segment->memory.size && size <= segment->memory.size - offset)
            return segment;
    }
    return NULL;
}

bool is_symmetric(const void *address, size_t size)
{
    return segment_of(address, size) != NULL;
}

void require_symmetric(const char *routine, const char *argument, const void *address, size_t size)
{
    require_init(routine);
    if (size > 0)
        locate(routine, argument, address, size, 0);
}

void *symmetric_pointer(const void *address, int pe)
{
    if (job.count > 0 && pe == job.me && is_symmetric(address, 1))
        return (void *)address;
    return in_mapped_heap(address, 1, pe);
}
