#include "cli/selection.h"

#include "base/settings.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

static const struct selector {
    unsigned mpis;
    const char *name;
    const char *value; /* of a list, the first item is weft's and the rest are harmless */
    const char *synonym;
    const char *alternative; /* another way through weft, which the user may ask for */
    enum via via;
} selectors[] = {
    {OPEN_MPI | MPICH, "FI_PROVIDER", .value = "weft"},
    {OPEN_MPI, "OMPI_MCA_pml", "weft", .via = VIA_PML},
    {OPEN_MPI, "OMPI_MCA_pml", "cm", .via = VIA_PROVIDER},
    {OPEN_MPI, "OMPI_MCA_mtl", "ofi", .via = VIA_PROVIDER},
    {OPEN_MPI, "OMPI_MCA_mtl_ofi_provider_include", "weft",
     .synonym = "OMPI_MCA_opal_common_ofi_provider_include"},
    /* Only osc/sm can make a window of shared memory. */
    {OPEN_MPI, "OMPI_MCA_osc", "rdma,sm", .alternative = "pt2pt,sm"},
    /* Below osc/sm, as in version 5: in its place 4.1.4 crashes on compare-and-swap. */
    {OPEN_MPI, "OMPI_MCA_osc_rdma_priority", .value = "20"},
    {OPEN_MPI, "OMPI_MCA_btl", .value = "ofi,self"},
    {OPEN_MPI, "OMPI_MCA_osc_rdma_btls", .value = "ofi"},
    {MPICH, "MPIR_CVAR_CH4_NETMOD", "ofi", .synonym = "MPICH_CH4_NETMOD"},
    /* Or MPICH would use its own shared memory inside a host. */
    {MPICH, "MPIR_CVAR_NOLOCAL", "1", .synonym = "MPIR_CVAR_NO_LOCAL"},
};

static bool applies(const struct selector *selector, const struct selection *selection)
{
    return (selector->mpis & selection->mpi) &&
           (selector->via == VIA_ANY || selector->via == selection->via);
}

static struct span first_item(const char *text)
{
    struct span list = span_of(text), item;
    span_split(&list, ',', &item);
    return item;
}

static const char *const openshmem_variables[] = {
    "SHMEM_SYMMETRIC_SIZE", "SHMEM_VERSION", "SHMEM_INFO", "SHMEM_DEBUG",
    "SMA_SYMMETRIC_SIZE",   "SMA_VERSION",   "SMA_INFO",   "SMA_DEBUG",
};

static bool means(struct span text, struct span value)
{
    bool on;
    if (span_is(value, "1"))
        return parse_switch(text, &on) && on;
    return text.length == value.length && strncasecmp(text.start, value.start, text.length) == 0;
}

static bool lists(struct span list, struct span value)
{
    struct span item;
    while (list.length > 0) {
        span_split(&list, ',', &item);
        if (means(item, value))
            return true;
    }
    return false;
}

/* Whether a list such as "cm,ob1" or "^ucx", which a site may set for everyone, permits `value`. */
static bool admits(const char *text, const char *value)
{
    struct span list = span_of(text);
    bool excluding = list.length == 0 || span_take(&list, '^');
    return lists(list, first_item(value)) != excluding;
}

/* Whether a list has weft's item of `value`, and nothing that `value` lacks. */
static bool insists_on(const char *text, const char *value)
{
    struct span list = span_of(text), item;
    while (list.length > 0) {
        span_split(&list, ',', &item);
        if (!lists(span_of(value), item))
            return false;
    }
    return lists(span_of(text), first_item(value));
}

static void set(const char *name, const char *value, struct words *names)
{
    set_variable(name, value);
    words_add(names, name);
}

static void narrow(const char *name, const char *value, struct words *names)
{
    const char *present = getenv(name);
    if (present && !admits(present, value))
        die(EXIT_USAGE, "%s=%s in the environment would keep the job off weft; unset it", name,
            present);
    set(name, value, names);
}

static void set_provider_path(struct words *names)
{
    struct path provider = installed_provider();
    char *path = provider.text;
    if (access(path, R_OK) != 0)
        die(EXIT_FAILURE, "cannot read the provider %s: %s", path, strerror(errno));
    if (strchr(path, ':'))
        die(EXIT_FAILURE, "libfabric cannot load %s, since the path has a colon", path);
    set("FI_PROVIDER_PATH", dirname(path), names);
}

static const char *chosen_value(const struct selector *selector)
{
    const char *present = getenv(selector->name);
    bool is_ruled_out = present && !admits(present, selector->value);
    return is_ruled_out && selector->alternative ? selector->alternative : selector->value;
}

struct selection selection_choose(const struct launcher *launcher, enum via wanted)
{
    struct selection selection = {.mpi = launcher->mpi, .via = VIA_PROVIDER};
    if (wanted == VIA_PROVIDER)
        return selection;
    const char *present = getenv("OMPI_MCA_pml");
    selection.reason = component_obstacle(launcher, &selection.search_path);
    if (!selection.reason && present && !admits(present, "weft"))
        selection.reason = "OMPI_MCA_pml in the environment rules the direct component out";
    if (!selection.reason)
        selection.via = VIA_PML;
    else if (wanted == VIA_PML)
        die(EXIT_FAILURE, "--via pml does not fit %s (%s %s): %s", launcher->path.text,
            mpi_name(launcher->mpi), launcher->version, selection.reason);
    return selection;
}

void selection_apply(const struct selection *selection, struct words *names)
{
    set_provider_path(names);
    if (selection->via == VIA_PML)
        set("OMPI_MCA_mca_base_component_path", selection->search_path.text, names);
    for (size_t i = 0; i < COUNT_OF(selectors); i++) {
        const struct selector *selector = &selectors[i];
        if (!applies(selector, selection))
            continue;
        narrow(selector->name, chosen_value(selector), names);
        if (selector->synonym && getenv(selector->synonym))
            narrow(selector->synonym, selector->value, names);
    }
    for (size_t i = 0; i < settings_count; i++) {
        const char *value = getenv(settings_table[i].name);
        if (value && value[0] != '\0')
            words_add(names, settings_table[i].name);
    }
    for (size_t i = 0; i < COUNT_OF(openshmem_variables); i++)
        if (getenv(openshmem_variables[i]))
            words_add(names, openshmem_variables[i]);
}

static bool names_variable(const char *prefix, struct span name, const char *variable)
{
    return variable && starts_with(variable, prefix) && span_is(name, variable + strlen(prefix));
}

/* An option overrides our variable, so unlike the environment it must leave no other choice. */
void selection_check_option(const struct selection *selection, const char *prefix, struct span name,
                            const char *value)
{
    for (size_t i = 0; i < COUNT_OF(selectors); i++) {
        const struct selector *selector = &selectors[i];
        bool named = names_variable(prefix, name, selector->name) ||
                     names_variable(prefix, name, selector->synonym);
        bool is_safe = insists_on(value, selector->value) ||
                       (selector->alternative && insists_on(value, selector->alternative));
        if (applies(selector, selection) && named && !is_safe)
            die(EXIT_USAGE,
                "setting %.*s to '%s' could keep the job off weft, which needs '%s'; "
                "remove that option%s",
                (int)name.length, name.start, value, selector->value,
                selector->via == VIA_PML ? ", or for 'cm' add --via provider" : "");
    }
}
