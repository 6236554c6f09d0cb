#include "base/barrier.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

bool barrier_register(enum barrier_scope scope)
{
    int command = scope == BARRIER_THREADS ? MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED
                                           : MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED;
    return syscall(SYS_membarrier, command, 0, 0) == 0;
}

void barrier_heavy(enum barrier_scope scope)
{
    int command = scope == BARRIER_THREADS ? MEMBARRIER_CMD_PRIVATE_EXPEDITED
                                           : MEMBARRIER_CMD_GLOBAL_EXPEDITED;
    syscall(SYS_membarrier, command, 0, 0);
}
