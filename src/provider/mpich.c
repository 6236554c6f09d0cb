#include "provider/mpich.h"

#include "base/clock.h"
#include "transport/shm/shm.h"

#include <stdlib.h>
#include <string.h>

static atomic_size_t open_domains;

static bool is_set_to(const char *name, const char *value)
{
    const char *text = getenv(name);
    return text && strcmp(text, value) == 0;
}

/* 0 unless there is anybody to wait for. With NOLOCAL, weft has the sends and finishes them. */
static size_t job_size(void)
{
    const char *size = getenv("PMI_SIZE");
    bool applies = is_set_to("MPIR_CVAR_CH4_NETMOD", "ofi") && !is_set_to("MPIR_CVAR_NOLOCAL", "1");
    return size && applies ? strtoul(size, NULL, 10) : 0;
}

void mpich_note_domain_open(void)
{
    atomic_fetch_add(&open_domains, 1);
}

/* MPICH inserts its own job first. Processes of other jobs may go on for long after this one. */
void mpich_note_ranks(const struct av *av)
{
    struct domain *domain = av->domain;
    size_t count = min_u64(av->count, job_size());
    if (count == 0 || domain->job_ranks)
        return;
    domain->job_ranks = calloc(count, sizeof *domain->job_ranks);
    for (size_t i = 0; domain->job_ranks && i < count; i++)
        if (av->slots[i].used)
            domain->job_ranks[domain->job_rank_count++] = av->slots[i].address;
}

void mpich_note_domain_closed(struct domain *domain)
{
    struct settings settings;
    bool was_last = atomic_fetch_sub(&open_domains, 1) == 1;
    if (was_last && domain->job_ranks && provider_settings(&settings) == 0) {
        uint64_t deadline = clock_now() + settings.peer_timeout_ns;
        for (size_t i = 0; i < domain->job_rank_count; i++)
            shm_await_close(&domain->job_ranks[i], deadline);
    }
    free(domain->job_ranks);
}
