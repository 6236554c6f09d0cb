/* Open MPI's internal structures change with its release and with how it was configured, so its
 * version says little. But each class carries its size, and the predefined datatypes are static. */
#include "ompi/datatype.h"
#include "ompi/front.h"

#include <dlfcn.h>
#include <link.h>
#include <ompi/mca/coll/base/coll_base_util.h>
#include <ompi/message/message.h>
#include <ompi/op/op.h>
#include <ompi/win/win.h>
#include <opal/class/opal_free_list.h>
#include <opal/datatype/opal_datatype_internal.h>
#include <stdio.h>

#define TEXT(number) #number
#define SERIES(major, minor) "Open MPI v" TEXT(major) "." TEXT(minor) "."
#define CLASS(type)                          \
    {                                        \
#type, OBJ_CLASS(type), sizeof(type) \
    }

static const struct {
    const char *name;
    const opal_class_t *class;
    size_t size;
} classes[] = {
    CLASS(opal_mutex_t),
    CLASS(opal_free_list_t),
    CLASS(opal_free_list_item_t),
    CLASS(opal_datatype_t),
    CLASS(ompi_datatype_t),
    CLASS(ompi_request_t),
    CLASS(ompi_message_t),
    CLASS(ompi_communicator_t),
    CLASS(ompi_group_t),
    CLASS(ompi_proc_t),
    CLASS(ompi_win_t),
    CLASS(ompi_op_t),
    CLASS(ompi_coll_base_nbc_request_t),
};

static size_t size_of_symbol(const void *address)
{
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    return dladdr1(address, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol ? symbol->st_size
                                                                               : 0;
}

static bool reads_datatypes(void)
{
    const opal_datatype_t *type = &ompi_mpi_double.dt.super;
    return type->size == sizeof(double) && type->ub == sizeof(double) &&
           type->id == OPAL_DATATYPE_FLOAT8 && type->flags & OPAL_DATATYPE_FLAG_NO_GAPS;
}

/* The first structure that differs, or null. */
static const char *different_layout(void)
{
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (classes[i].class->cls_sizeof != classes[i].size)
            return classes[i].name;
    size_t growth = OBJ_CLASS(mca_coll_base_module_t)->cls_sizeof - sizeof(mca_coll_base_module_t);
    if (growth != 0 && growth != COLL_MODULE_GROWTH)
        return "mca_coll_base_module_t";
    if (size_of_symbol(&mca_pml) != sizeof mca_pml)
        return "mca_pml_base_module_t";
    return reads_datatypes() ? NULL : "MPI_DOUBLE";
}

const char *weft_component_misfit(void)
{
    static const char series[] = SERIES(OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION);
    static char reason[256];
    char running[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int length;
    PMPI_Get_library_version(running, &length);
    bool is_same_series = strncmp(running, series, sizeof series - 1) == 0;
    const char *different = is_same_series ? different_layout() : "interface";
    if (!different)
        return NULL;
    snprintf(reason, sizeof reason,
             "the direct component was built for Open MPI %d.%d.%d, and this %.*s has another %s",
             OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION, OMPI_RELEASE_VERSION,
             (int)strcspn(running, ","), running, different);
    return reason;
}
