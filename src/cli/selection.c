#include "cli/selection.h"

#include "base/settings.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define OSC_VARIABLE "OMPI_MCA_osc"
#define LEFT_ALONE ""

static const struct selector {
    unsigned mpis;
    const char *name;
    const char *value; /* of a list, the first item is weft's and the rest are harmless */
    const char *synonym;
    const char *alternative; /* another way through weft, which the user may ask for */
    const char *shared;      /* the value FOR_ANY_MPI, where it differs */
    enum via via;
    enum osc osc;
    bool is_optional; /* the job is on weft whatever the user makes of it */
} selectors[] = {
    /* Loading Intel MPI replaces FI_PROVIDER_PATH, and then it needs a provider of its own. */
    {OPEN_MPI | INTEL_MPI, "FI_PROVIDER", "weft", .shared = "weft,tcp"},
    /* A shared list names what to leave out: Open MPI stops if one that is asked for is missing.
     * It also takes the place of Debian's, which leaves out ofi. */
    {OPEN_MPI, "OMPI_MCA_pml", "weft", .shared = "^ucx", .via = VIA_PML},
    {OPEN_MPI, "OMPI_MCA_pml", "cm", .shared = "^ucx", .via = VIA_PROVIDER},
    {OPEN_MPI, "OMPI_MCA_mtl", "ofi", .shared = "^psm,psm2", .via = VIA_PROVIDER},
    {OPEN_MPI, "OMPI_MCA_mtl_ofi_provider_include", "weft",
     .synonym = "OMPI_MCA_opal_common_ofi_provider_include"},
    /* osc/sm makes the shared windows that the first of each list cannot. */
    {OPEN_MPI, OSC_VARIABLE, "weft,sm", .shared = LEFT_ALONE, .osc = OSC_WEFT},
    {OPEN_MPI, OSC_VARIABLE, "pt2pt,sm", .shared = "^ucx", .osc = OSC_PT2PT},
    {OPEN_MPI, OSC_VARIABLE, "rdma,sm", .shared = LEFT_ALONE, .osc = OSC_RDMA},
    /* Below osc/pt2pt; or below osc/sm, as in version 5. */
    {OPEN_MPI, "OMPI_MCA_osc_rdma_priority", LEFT_ALONE, .shared = "5", .osc = OSC_PT2PT},
    {OPEN_MPI, "OMPI_MCA_osc_rdma_priority", "20", .osc = OSC_RDMA},
    /* Only osc/rdma uses a btl, and each takes time to start. */
    {OPEN_MPI, "OMPI_MCA_btl", "self", .shared = "^openib,uct,ofi", .osc = OSC_WEFT,
     .is_optional = true},
    {OPEN_MPI, "OMPI_MCA_btl", "self", .shared = "^openib,uct,ofi", .osc = OSC_PT2PT,
     .is_optional = true},
    {OPEN_MPI, "OMPI_MCA_btl", "ofi,self", .shared = "^openib,uct", .osc = OSC_RDMA},
    {OPEN_MPI, "OMPI_MCA_osc_rdma_btls", "ofi", .shared = "ofi,ugni", .osc = OSC_RDMA},
    /* Inside a host MPICH keeps to its own shared memory. Its one switch for that, NOLOCAL, makes
     * every rank a host of its own, which breaks shared windows. */
    {MPICH, "FI_PROVIDER", .value = "weft"},
    {MPICH, "MPIR_CVAR_CH4_NETMOD", "ofi", .synonym = "MPICH_CH4_NETMOD"},
    {INTEL_MPI, "I_MPI_OFI_PROVIDER", .value = "weft"},
    {INTEL_MPI, "I_MPI_FABRICS", "ofi", .alternative = "shm:ofi"},
};

static bool applies(const struct selector *selector, const struct selection *selection)
{
    return (selector->mpis & selection->mpi) &&
           (selector->via == VIA_ANY || selector->via == selection->via) &&
           (selector->osc == OSC_ANY || selector->osc == selection->osc);
}

static struct span first_item(const char *text)
{
    struct span list = span_of(text), item;
    span_split(&list, ',', &item);
    return item;
}

/* The user's, which go to every rank beside the settings. */
static const char *const passed_on[] = {
    "SHMEM_SYMMETRIC_SIZE", "SHMEM_VERSION", "SHMEM_INFO", "SHMEM_DEBUG",
    "SMA_SYMMETRIC_SIZE",   "SMA_VERSION",   "SMA_INFO",   "SMA_DEBUG",
    "MPIR_CVAR_NOLOCAL",
};

static bool means(struct span text, struct span value)
{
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

static void refuse_if_ruled_out(const char *name, const char *value)
{
    const char *present = getenv(name);
    if (present && !admits(present, value))
        die(EXIT_USAGE, "%s=%s in the environment would keep the job off weft; unset it", name,
            present);
}

static void set_provider_path(const struct selection *selection, struct words *names)
{
    struct path provider = installed_provider();
    char *path = provider.text;
    bool is_needed = selection->via == VIA_PROVIDER || selection->osc == OSC_RDMA;
    if (!is_needed && access(path, F_OK) != 0)
        return;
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

static void apply(const struct selector *selector, enum scope scope, struct words *names)
{
    const char *value = chosen_value(selector);
    if (!selector->is_optional && !equal(value, LEFT_ALONE))
        refuse_if_ruled_out(selector->name, value);
    /* What is harmless otherwise would carry an encrypted job in the clear. */
    if (scope == FOR_ANY_MPI && selector->shared && !checked_settings()->encrypt)
        value = selector->shared;
    if (!equal(value, LEFT_ALONE))
        set(selector->name, value, names);
    if (selector->synonym && getenv(selector->synonym)) {
        refuse_if_ruled_out(selector->synonym, selector->value);
        set(selector->synonym, selector->value, names);
    }
}

/* Open MPI 5's -x stops at the first job. What PMIx gathers also reaches ranks that are spawned. */
static void have_pmix_gather(struct words *names)
{
    static const char name[] = "PMIX_MCA_pmdl_ompi_include_envars";
    static const char *const patterns[] = {"OMPI_*", "FI_PROVIDER*", SETTINGS_PREFIX "*"};
    char *list = or_die(strdup(variable(name)));
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (!lists(span_of(list), span_of(patterns[i])))
            append_item(&list, ',', patterns[i]);
    set(name, list, names);
    free(list);
}

static bool may_meet_prrte(const struct selection *selection)
{
    return selection->has_prrte || selection->scope == FOR_ANY_MPI;
}

/* Before Open MPI 5.0.9 only pml/ob1 starts the btls that osc/rdma needs. It ranks below weft, and
 * to be tried is enough. But of a list that names them, Open MPI tries only the first. */
static void try_ob1_too(const struct selection *selection)
{
    set_variable("OMPI_MCA_pml", selection->via == VIA_PML ? "^ucx,cm" : "^ucx,weft");
}

/* Each directory once, however often the selection is made in one shell. */
static void set_component_path(const struct selection *selection, struct words *names)
{
    struct words seen = {0};
    char *copy = or_die(strdup(selection->search_path.text)), *rest, *path = NULL;
    for (char *each = strtok_r(copy, ":", &rest); each; each = strtok_r(NULL, ":", &rest)) {
        if (!words_have(&seen, each))
            append_item(&path, ':', each);
        words_add(&seen, each);
    }
    /* PRRTE hands the short name on to PMIx, which complains of all that it finds there. */
    bool needs_long_name = may_meet_prrte(selection) || getenv(LONG_COMPONENT_PATH);
    set(needs_long_name ? LONG_COMPONENT_PATH : COMPONENT_PATH, path, names);
    words_free(&seen);
    free(path);
    free(copy);
}

/* Absolute, because a rank may start in another directory. */
static void anchor_settings_file(void)
{
    const char *path = checked_settings_file()->path;
    if (span_of(variable(SETTINGS_FILE_VARIABLE)).length > 0 && path[0] != '\0')
        set_variable(SETTINGS_FILE_VARIABLE, absolute_path(path).text);
}

enum via via_named(const char *text)
{
    if (!text)
        return VIA_ANY;
    if (span_is(span_of(text), "pml"))
        return VIA_PML;
    if (span_is(span_of(text), "provider"))
        return VIA_PROVIDER;
    die(EXIT_USAGE, "--via takes pml or provider, not '%s'", text);
}

/* Takes the best layer that `list` permits, if any. Version 4's osc/rdma gives wrong data, and
 * version 5 has no osc/pt2pt. */
static void choose_osc(struct selection *selection, const char *list,
                       bool (*permits)(const char *list, const char *value))
{
    static const enum osc by_version[][3] = {{OSC_WEFT, OSC_PT2PT, OSC_RDMA},
                                             {OSC_WEFT, OSC_RDMA, OSC_RDMA}};
    for (size_t rank = selection->via == VIA_PML ? 0 : 1; rank < COUNT_OF(*by_version); rank++) {
        for (const struct selector *each = selectors; each < selectors + COUNT_OF(selectors);
             each++) {
            if (each->osc == by_version[selection->has_prrte][rank] &&
                equal(each->name, OSC_VARIABLE) && permits(list, each->value)) {
                selection->osc = each->osc;
                return;
            }
        }
    }
}

static struct selection choose_via(const struct launcher *launcher, enum via wanted,
                                   enum scope scope)
{
    struct selection selection = {
        .scope = scope,
        .has_prrte = launcher->mpi == OPEN_MPI && strtol(launcher->version, NULL, 10) >= 5,
        .has_lazy_btls = launcher->mpi == OPEN_MPI && strverscmp(launcher->version, "5") > 0 &&
                         strverscmp(launcher->version, "5.0.9") < 0,
        .mpi = launcher->mpi,
        .via = VIA_PROVIDER};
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

struct selection selection_choose(const struct launcher *launcher, enum via wanted,
                                  enum scope scope)
{
    struct selection selection = choose_via(launcher, wanted, scope);
    choose_osc(&selection, "", admits); /* to refuse the environment by, if it admits none */
    choose_osc(&selection, variable(OSC_VARIABLE), admits);
    return selection;
}

void selection_apply(const struct selection *selection, struct words *names)
{
    set_provider_path(selection, names);
    if (selection->via == VIA_PML)
        set_component_path(selection, names);
    for (size_t i = 0; i < COUNT_OF(selectors); i++)
        if (applies(&selectors[i], selection))
            apply(&selectors[i], selection->scope, names);
    if (selection->has_lazy_btls && selection->osc == OSC_RDMA && selection->scope == FOR_ONE_JOB)
        try_ob1_too(selection);
    if (may_meet_prrte(selection))
        have_pmix_gather(names);
    anchor_settings_file();
    for (size_t i = 0; i < settings_count; i++) {
        const char *value = getenv(settings_table[i].name);
        if (value && value[0] != '\0')
            words_add(names, settings_table[i].name);
    }
    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        if (getenv(passed_on[i]))
            words_add(names, passed_on[i]);
}

static bool names_variable(const char *prefix, struct span name, const char *ours)
{
    return ours && starts_with(ours, prefix) && span_is(name, ours + strlen(prefix));
}

/* An option overrides our variable, so unlike the environment it must leave no other choice. */
void selection_check_option(struct selection *selection, const char *prefix, struct span name,
                            const char *value)
{
    if (names_variable(prefix, name, OSC_VARIABLE))
        choose_osc(selection, value, insists_on);
    for (size_t i = 0; i < COUNT_OF(selectors); i++) {
        const struct selector *selector = &selectors[i];
        bool named = names_variable(prefix, name, selector->name) ||
                     names_variable(prefix, name, selector->synonym);
        bool is_safe = selector->is_optional || equal(selector->value, LEFT_ALONE) ||
                       insists_on(value, selector->value) ||
                       (selector->alternative && insists_on(value, selector->alternative));
        if (applies(selector, selection) && named && !is_safe)
            die(EXIT_USAGE,
                "setting %.*s to '%s' could keep the job off weft, which needs '%s'; "
                "remove that option%s",
                (int)name.length, name.start, value, selector->value,
                selector->via == VIA_PML ? ", or for 'cm' add --via provider" : "");
    }
}
