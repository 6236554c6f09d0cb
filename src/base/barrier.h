/* Asymmetric fences. Where two threads each store and then load the other's word, the rare side can
 * fence for both with membarrier(2), and the frequent side then needs only a compiler barrier. */
#pragma once

#include "base/compiler.h"

/* False where the kernel or a sandbox has no such barrier: both sides must then fence. */
bool barrier_register(void);

/* Acts as a full fence in every running thread of this process, once it has registered. */
void barrier_heavy(void);

static inline void barrier_light(void)
{
    atomic_signal_fence(memory_order_seq_cst);
}

static inline void barrier_full(void)
{
#if defined(__SANITIZE_THREAD__)
    __sync_synchronize(); /* gcc refuses the C11 fence under ThreadSanitizer */
#else
    atomic_thread_fence(memory_order_seq_cst);
#endif
}

/* For the body of a spin loop. */
static inline void cpu_pause(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}
