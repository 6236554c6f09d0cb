/* What Open MPI loads as its one-sided layer. It serves wherever the pml is weft. */
#include "ompi/osc/window.h"

#include <ompi/mca/osc/base/base.h>

enum { PRIORITY = 250 }; /* above osc/sm and osc/ucx */

/* After an error Open MPI would keep the handle, of a window that is gone. */
static int free_window(ompi_win_t *win)
{
    if (window_close(window_of(win)) != MPI_SUCCESS)
        log_error("a window was freed, but some of its last operations have failed");
    return MPI_SUCCESS;
}

/* Any window may be asked, as in MPI 4.1. A rank that is not mapped has no size. */
static int shared_query(ompi_win_t *win, int rank, size_t *size, int *unit, void *base)
{
    struct window *window = window_of(win);
    if (window->is_dynamic)
        return MPI_ERR_RMA_FLAVOR;
    if (rank == MPI_PROC_NULL) {
        for (rank = 0; rank < window->size && window->cards[rank].size == 0;)
            rank++;
        rank %= window->size;
    }
    struct target *target;
    int status = target_of(window, rank, &target);
    if (status != MPI_SUCCESS)
        return status;
    *size = target->guard ? target->card.size : 0;
    *unit = target->card.unit;
    /* As in other MPIs, an empty part has an address only where parts follow each other. */
    *(void **)base = *size == 0 && target->card.wants_own_pages ? NULL : (void *)target->base;
    return MPI_SUCCESS;
}

static const ompi_osc_base_module_t module = {
    .osc_win_shared_query = shared_query,
    .osc_win_attach = osc_attach,
    .osc_win_detach = osc_detach,
    .osc_free = free_window,
    .osc_put = osc_put,
    .osc_get = osc_get,
    .osc_accumulate = osc_accumulate,
    .osc_compare_and_swap = osc_compare_and_swap,
    .osc_fetch_and_op = osc_fetch_and_op,
    .osc_get_accumulate = osc_get_accumulate,
    .osc_rput = osc_rput,
    .osc_rget = osc_rget,
    .osc_raccumulate = osc_raccumulate,
    .osc_rget_accumulate = osc_rget_accumulate,
    .osc_fence = osc_fence,
    .osc_start = osc_start,
    .osc_complete = osc_complete,
    .osc_post = osc_post,
    .osc_wait = osc_wait,
    .osc_test = osc_test,
    .osc_lock = osc_lock,
    .osc_unlock = osc_unlock,
    .osc_lock_all = osc_lock_all,
    .osc_unlock_all = osc_unlock_all,
    .osc_sync = osc_sync,
    .osc_flush = osc_flush,
    .osc_flush_all = osc_flush_all,
    .osc_flush_local = osc_flush_local,
    .osc_flush_local_all = osc_flush_local_all,
};

/* ---- Info keys ---- */

static info_text accept_hint(opal_infosubscriber_t *win, info_text key, info_text value)
{
    (void)win, (void)key;
    return value;
}

static info_text keep_placement(opal_infosubscriber_t *win, info_text key, info_text value)
{
    (void)key, (void)value;
    const struct window *window = window_of(CONTAINER_OF(win, ompi_win_t, super));
    return window->cards[window->rank].wants_own_pages ? "true" : "false";
}

/* MPI_Win_get_info gives these back. The hints promise what would make nothing faster here. */
static void subscribe(ompi_win_t *win)
{
    static const struct {
        info_text key, usual;
    } hints[] = {
        {"no_locks", "false"},
        {"accumulate_ordering", "rar,raw,war,waw"},
        {"accumulate_ops", "same_op_no_op"},
        {"same_size", "false"},
        {"same_disp_unit", "false"},
    };
    for (size_t i = 0; i < COUNT_OF(hints); i++)
        opal_infosubscribe_subscribe(&win->super, hints[i].key, hints[i].usual, accept_hint);
    if (window_of(win)->is_shared)
        opal_infosubscribe_subscribe(&win->super, "alloc_shared_noncontig", "false",
                                     keep_placement);
}

/* ---- The component ---- */

static const ompi_osc_base_component_t *component_named(const char *name)
{
    mca_base_component_list_item_t *item;
    OPAL_LIST_FOREACH(item, &ompi_osc_base_framework.framework_components,
                      mca_base_component_list_item_t)
    if (strcmp(item->cli_component->mca_component_name, name) == 0)
        return (const ompi_osc_base_component_t *)item->cli_component;
    return NULL;
}

static int select_window(ompi_win_t *win, void **base, size_t size, int unit,
                         ompi_communicator_t *comm, opal_info_t *info, int flavor, int *model)
{
    struct window_request request = {win, flavor, base, size, unit, false};
    int is_given;
    opal_info_get_bool(win->super.s_info, "alloc_shared_noncontig", &request.wants_own_pages,
                       &is_given);
    struct window *window;
    int status = window_open(comm, request, &window);
    if (status == MPI_SUCCESS) {
        window->module = module;
        win->w_osc_module = &window->module;
        subscribe(win);
        *model = MPI_WIN_UNIFIED;
    }
    /* Ranks in containers of their own cannot open each other's files, but may share /dev/shm. */
    const ompi_osc_base_component_t *sm =
        status == MPI_ERR_RMA_SHARED ? component_named("sm") : NULL;
    if (sm && sm->osc_query(win, base, size, unit, comm, info, flavor) >= 0)
        return sm->osc_select(win, base, size, unit, comm, info, flavor, model);
    return status;
}

static int query(ompi_win_t *win, void **base, size_t size, int unit, ompi_communicator_t *comm,
                 opal_info_t *info, int flavor)
{
    (void)win, (void)base, (void)size, (void)unit, (void)comm, (void)info, (void)flavor;
    return front.worker ? PRIORITY : -1;
}

static int start(bool has_progress_threads, bool has_mpi_threads)
{
    (void)has_progress_threads, (void)has_mpi_threads;
    return OMPI_SUCCESS;
}

static int finish(void)
{
    return OMPI_SUCCESS;
}

EXPORTED ompi_osc_base_component_t mca_osc_weft_component = {
    .osc_version = {OMPI_OSC_BASE_VERSION_3_0_0, .mca_component_name = "weft",
                    .mca_component_major_version = WEFT_VERSION_MAJOR,
                    .mca_component_minor_version = WEFT_VERSION_MINOR},
    .osc_init = start,
    .osc_query = query,
    .osc_select = select_window,
    .osc_finalize = finish,
};
