/* MPICH's MPI_Finalize over libfabric waits for nobody. Inside a host its own shared memory reads a
 * long message straight from the sender, which may by then have freed the request and exited. Over
 * UCX a barrier hides that. So where MPICH has been switched to libfabric for weft's sake, closing
 * the last domain waits until the job's other ranks on this host have closed theirs. */
#pragma once

#include "provider/av.h"

void mpich_note_domain_open(void);

/* With the lock, as the vector closes: its domain keeps the addresses of the job's ranks. */
void mpich_note_ranks(const struct av *av);

/* After the domain's worker has closed. It frees those addresses. */
void mpich_note_domain_closed(struct domain *domain);
