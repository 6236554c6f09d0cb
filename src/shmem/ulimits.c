#include "shmem/ulimits.h"

#include "shmem/job.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* A heap is not made smaller than this so that it can be shared: a program that is slow is better
 * than one that runs out of memory. */
enum { WORTH_SHARING = 256 * MIB };

static uint64_t limit_of(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

static uint64_t less(uint64_t size, uint64_t taken)
{
    return size > taken ? size - taken : 0;
}

static uint64_t free_address_space(void)
{
    char pages[32] = "";
    FILE *sizes = fopen("/proc/self/statm", "re");
    if (sizes && !fgets(pages, sizeof pages, sizes))
        pages[0] = '\0';
    if (sizes)
        fclose(sizes);
    return less(limit_of(RLIMIT_AS), strtoull(pages, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE));
}

/* The heaps of a host take half of the address space, and at worst one takes three quarters. */
size_t ulimits_fit_heap(size_t size, int local_pes)
{
    uint64_t space = free_address_space();
    uint64_t shared = space / 2 / (uint64_t)local_pes;
    uint64_t most = min_u64(max_u64(shared, WORTH_SHARING), space / 4 * 3);
    uint64_t in_file = limit_of(RLIMIT_FSIZE);
    if (in_file >= WORTH_SHARING)
        most = min_u64(most, in_file);
    return min_u64(size, max_u64(most / MIB, 1) * MIB);
}

bool ulimits_allow_mapping(size_t size, int count)
{
    return count == 0 || size <= free_address_space() / 4 * 3 / (uint64_t)count;
}
