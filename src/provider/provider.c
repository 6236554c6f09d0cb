/* The entry point that libfabric loads. */
#include "provider/provider.h"

#include "base/parse.h"
#include "provider/info.h"

#include <rdma/providers/fi_prov.h>
#include <stdlib.h>

static void cleanup(void)
{
    workers_exit(EXIT_ABRUPT);
}

static bool lists_weft(const char *text, char separator)
{
    struct span list = span_of(text ? text : ""), item;
    if (span_take(&list, '^'))
        return false;
    while (list.length > 0) {
        span_split(&list, separator, &item);
        if (span_is(item, PROVIDER_NAME))
            return true;
    }
    return false;
}

/* An MPI prefers any provider that is not on its list of slow ones, so merely installing weft
 * would move every job onto it. Hence weft answers only those who name it. */
static int info_get_if_named(uint32_t version, const char *node, const char *service,
                             uint64_t flags, const struct fi_info *hints, struct fi_info **info)
{
    const char *hinted = hints && hints->fabric_attr ? hints->fabric_attr->prov_name : NULL;
    if (!lists_weft(getenv("FI_PROVIDER"), ',') && !lists_weft(hinted, ';'))
        return -FI_ENODATA;
    return info_get(version, node, service, flags, hints, info);
}

static struct fi_provider provider = {
    .version = FI_VERSION(WEFT_VERSION_MAJOR, WEFT_VERSION_MINOR),
    .name = PROVIDER_NAME,
    .getinfo = info_get_if_named,
    .fabric = fabric_open,
    .cleanup = cleanup,
};

int provider_settings(struct settings *settings)
{
    static atomic_int failure;
    int error = atomic_load(&failure);
    if (error)
        return error;
    error = settings_load(settings);
    if (error)
        atomic_store(&failure, error);
    return error;
}

/* Only so that `fi_info -e` lists it: weft reads the environment itself. */
static void declare_setting(const struct setting *setting)
{
    const char *name = setting->name + strlen("FI_WEFT_");
    const char *fallback = *setting->default_value ? setting->default_value : "unset";
    fi_param_define(&provider, name, FI_PARAM_STRING, "%s (accepts: %s; default: %s)",
                    setting->help, setting->accepts, fallback);
}

FI_EXT_INI;

FI_EXT_INI
{
    /* libfabric hides a provider from clients newer than it declares. Later versions only add
     * capabilities and flags, which weft refuses. fi_version() alone is no guide: an MPI may have
     * loaded weft with a newer libfabric of its own, whose symbols are hidden. */
    provider.fi_version = (uint32_t)max_u64(fi_version(), FI_VERSION(2, UINT16_MAX));
    for (size_t i = 0; i < settings_count; i++)
        declare_setting(&settings_table[i]);
    return &provider;
}
