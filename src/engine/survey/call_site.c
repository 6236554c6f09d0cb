#include "engine/survey/call_site.h"

#include "base/parse.h"
#include "base/symbol.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { FRAMES_MAX = 48 };

/* Without the prefix of a profiling name; or null if it is none of an interface for C. */
static const char *as_call(const char *name)
{
    if (strcmp(name, "ompi_mpi_finalize") == 0) /* to which MPI_Finalize jumps */
        return "MPI_Finalize";
    name += starts_with(name, "PMPI_") || starts_with(name, "pshmem_");
    bool is_c = starts_with(name, "MPI_") && strpbrk(name, "aeiou");
    return is_c || starts_with(name, "shmem_") ? name : NULL;
}

/* The Fortran bindings stand between the program and that. */
static bool is_binding(const char *name)
{
    return strncasecmp(name, "mpi_", strlen("mpi_")) == 0 ||
           strncasecmp(name + 1, "mpi_", strlen("mpi_")) == 0;
}

/* The index of the program's innermost frame. A routine that ends in a jump leaves none itself. */
static int find_caller(void *const *frames, int count, struct call_site *site)
{
    Dl_info own, info;
    int caller = 0;
    dladdr((void *)call_site_find, &own);
    for (int i = 0; i < count; i++) {
        if (!dladdr((char *)frames[i] - 1, &info))
            continue;
        const char *call = info.dli_sname ? as_call(info.dli_sname) : NULL;
        if (call)
            snprintf(site->call, sizeof site->call, "%s", call);
        if (call || info.dli_fbase == own.dli_fbase ||
            (caller == i && info.dli_sname && is_binding(info.dli_sname)))
            caller = i + 1;
    }
    return caller;
}

struct call_site call_site_find(void)
{
    /* Naming takes up to milliseconds, and a stuck thread is asked again and again. */
    static _Thread_local struct {
        void *frames[FRAMES_MAX];
        struct call_site site;
    } last;
    void *frames[FRAMES_MAX] = {0};
    int count = backtrace(frames, FRAMES_MAX);
    if (memcmp((void *)frames, (void *)last.frames, sizeof frames) == 0)
        return last.site;
    struct call_site site = {0};
    int caller = find_caller(frames, count, &site);
    if (caller < count)
        symbol_name((char *)frames[caller] - 1, site.caller, sizeof site.caller);
    memcpy((void *)last.frames, (void *)frames, sizeof frames);
    return last.site = site;
}
