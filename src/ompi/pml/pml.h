/* Open MPI's point-to-point layer, straight on the engine.
 *
 * A message's tag is its communicator's context and its MPI tag, and its sender's rank rides
 * as completion data. */
#pragma once

#include "ompi/datatype.h"
#include "ompi/front.h"

#include <ompi/request/request.h>

static inline uint64_t tag_of(uint32_t context, int tag)
{
    return (uint64_t)context << 32 | (uint32_t)tag;
}

/* ---- send.c and receive.c: the module's calls, in the types of its fields ---- */

__typeof__(*(mca_pml_base_module_isend_init_fn_t)0) pml_isend_init, pml_isend;
__typeof__(*(mca_pml_base_module_send_fn_t)0) pml_send;
__typeof__(*(mca_pml_base_module_irecv_init_fn_t)0) pml_irecv_init, pml_irecv;
__typeof__(*(mca_pml_base_module_recv_fn_t)0) pml_recv;
__typeof__(*(mca_pml_base_module_iprobe_fn_t)0) pml_iprobe;
__typeof__(*(mca_pml_base_module_probe_fn_t)0) pml_probe;
__typeof__(*(mca_pml_base_module_improbe_fn_t)0) pml_improbe;
__typeof__(*(mca_pml_base_module_mprobe_fn_t)0) pml_mprobe;
__typeof__(*(mca_pml_base_module_imrecv_fn_t)0) pml_imrecv;
__typeof__(*(mca_pml_base_module_mrecv_fn_t)0) pml_mrecv;
