/* Rewrites the provider's table of imports. Unlike replacing malloc, that leaves libfabric and the
 * tests alone, and works under the sanitizers. */
#include "harness/ledger.h"
#include "harness/job.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { BLOCKS_MAX = 4096 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static uintptr_t blocks[BLOCKS_MAX];
static atomic_int block_count, until_refusal;
static _Atomic int64_t mapped_bytes;
static atomic_bool is_lasting, has_refused;

static bool refuses(void)
{
    if (atomic_fetch_sub(&until_refusal, 1) != 1 && !(has_refused && is_lasting))
        return false;
    has_refused = true;
    errno = ENOMEM;
    return true;
}

static void *enter(void *block)
{
    pthread_mutex_lock(&mutex);
    check(block_count < BLOCKS_MAX);
    blocks[block_count++] = (uintptr_t)block;
    pthread_mutex_unlock(&mutex);
    return block;
}

static void strike_out(void *block)
{
    pthread_mutex_lock(&mutex);
    for (int i = 0; i < block_count; i++)
        if (blocks[i] == (uintptr_t)block)
            blocks[i] = blocks[--block_count];
    pthread_mutex_unlock(&mutex);
}

static void *counted_reallocarray(void *block, size_t count, size_t size)
{
    if (refuses())
        return NULL;
    strike_out(block);
    return enter(reallocarray(block, count, size));
}

static void *counted_realloc(void *block, size_t size)
{
    return counted_reallocarray(block, 1, size);
}

static void *counted_malloc(size_t size)
{
    return refuses() ? NULL : enter(malloc(size));
}

static void *counted_calloc(size_t count, size_t size)
{
    return refuses() ? NULL : enter(calloc(count, size));
}

static void *counted_aligned_alloc(size_t alignment, size_t size)
{
    return refuses() ? NULL : enter(aligned_alloc(alignment, size));
}

/* These go into an fi_info, which libfabric frees. */
static char *uncounted_strdup(const char *text)
{
    return refuses() ? NULL : strdup(text);
}

static void counted_free(void *block)
{
    strike_out(block);
    free(block);
}

static void *counted_mmap(void *at, size_t size, int access, int flags, int fd, off_t offset)
{
    void *mapped = refuses() ? MAP_FAILED : mmap(at, size, access, flags, fd, offset);
    mapped_bytes += mapped == MAP_FAILED ? 0 : (int64_t)size;
    return mapped;
}

static int counted_munmap(void *at, size_t size)
{
    mapped_bytes -= (int64_t)size;
    return munmap(at, size);
}

static void redirect(const char *name, uintptr_t *slot)
{
    const struct {
        const char *name;
        uintptr_t function;
    } stand_ins[] = {
        {"malloc", (uintptr_t)counted_malloc},
        {"calloc", (uintptr_t)counted_calloc},
        {"realloc", (uintptr_t)counted_realloc},
        {"reallocarray", (uintptr_t)counted_reallocarray},
        {"strdup", (uintptr_t)uncounted_strdup},
        {"free", (uintptr_t)counted_free},
        {"mmap", (uintptr_t)counted_mmap},
        {"mmap64", (uintptr_t)counted_mmap},
        {"munmap", (uintptr_t)counted_munmap},
        {"aligned_alloc", (uintptr_t)counted_aligned_alloc},
    };
    for (size_t i = 0; i < COUNT_OF(stand_ins); i++) {
        if (strcmp(name, stand_ins[i].name) != 0)
            continue;
        uintptr_t page = (uintptr_t)slot & -(uintptr_t)getpagesize();
        check_ok(mprotect((void *)page, getpagesize(), PROT_READ | PROT_WRITE));
        *slot = stand_ins[i].function;
    }
}

static uintptr_t dynamic_entry(const struct link_map *library, int tag)
{
    const Elf64_Dyn *entry = library->l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_un.d_ptr;
}

static void redirect_table(const struct link_map *library, int table_tag, int size_tag)
{
    const Elf64_Sym *symbols = (void *)dynamic_entry(library, DT_SYMTAB);
    const char *names = (void *)dynamic_entry(library, DT_STRTAB);
    const Elf64_Rela *table = (void *)dynamic_entry(library, table_tag);
    for (size_t i = 0; i < dynamic_entry(library, size_tag) / sizeof *table; i++)
        redirect(names + symbols[ELF64_R_SYM(table[i].r_info)].st_name,
                 (uintptr_t *)(library->l_addr + table[i].r_offset));
}

void ledger_open(void)
{
    const struct link_map *library = _r_debug.r_map;
    while (library && !strstr(library->l_name, "libweft-fi"))
        library = library->l_next;
    if (!library)
        fail_rank("the provider is not loaded");
    redirect_table(library, DT_JMPREL, DT_PLTRELSZ);
    redirect_table(library, DT_RELA, DT_RELASZ);
}

int64_t ledger_balance(void)
{
    return block_count + mapped_bytes;
}

void ledger_refuse(int nth, bool lasting)
{
    is_lasting = lasting;
    until_refusal = nth;
}

bool ledger_relent(void)
{
    until_refusal = 0;
    return atomic_exchange(&has_refused, false);
}

void ledger_hand_over(void *block)
{
    strike_out(block);
}
