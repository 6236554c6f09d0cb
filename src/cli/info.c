/* weft info: gathers the facts as JSON, and prints either that or a page made from it. */
#include "base/tuning.h"
#include "cli/command.h"
#include "cli/host.h"
#include "cli/selection.h"
#include "cli/terminal.h"

#include <dlfcn.h>
#include <jansson.h>
#include <stdlib.h>
#include <unistd.h>

static const char usage[] =
    "usage: weft info [--json] [--tuning]\n"
    "\n"
    "Shows this host as weft sees it: its interfaces, the MPIs in PATH, and every setting.\n"
    "With --tuning, shows instead the thresholds and durations that FI_WEFT_TUNE overrides.\n"
    "\n"
    "Examples:\n"
    "  FI_WEFT_IFACE=^eth0 weft info     see what a setting would do\n"
    "  weft info --json | jq .interfaces\n";

/* JSON holds only UTF-8, and a name or a value may be any bytes. */
static json_t *text(const char *bytes)
{
    json_t *string = bytes ? json_string(bytes) : json_null();
    return string ? string : json_string(printable(bytes).text);
}

static const char *reason_for(const struct host_address *address, const struct settings *settings)
{
    static const char *const unused[] = {[USE_DOWN] = "it is down",
                                         [USE_EXCLUDED] = "FI_WEFT_IFACE leaves it out",
                                         [USE_LOOPBACK_NEEDLESS] =
                                             "loopback leads to no other host",
                                         [USE_TOO_MANY] = "there are 256 better addresses"};
    static const char *const used[] = {[INTERFACE_PLAIN] = "it is up",
                                       [INTERFACE_VIRTUAL] = "after the others: a bridge or tunnel",
                                       [INTERFACE_NO_CARRIER] = "last: it has no carrier",
                                       [INTERFACE_LOOPBACK] = "there is nothing else"};
    if (!settings->tcp)
        return "FI_WEFT_TRANSPORTS leaves out tcp";
    return address->use == USE_YES ? used[address->interface.kind] : unused[address->use];
}

static json_t *describe_address(const struct host_address *address, const struct settings *settings)
{
    struct ip ip = address->interface.ip;
    uint32_t speed = address->interface.speed;
    return json_pack(
        "{so ss si so si sb ss}", "name", text(address->name), "address", ip_format(ip).text,
        "prefix", address->interface.prefix - (ip_is_v4(ip) ? IP_V4_OFFSET * CHAR_BIT : 0),
        "speed_mbit", speed ? json_integer(speed) : json_null(), "mtu", host_mtu(address->name),
        "used", settings->tcp && address->use == USE_YES, "reason", reason_for(address, settings));
}

static json_t *describe_interfaces(const struct settings *settings)
{
    struct host_address *addresses;
    size_t count = host_addresses(settings, &addresses);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, describe_address(&addresses[i], settings));
    free(addresses);
    return list;
}

static json_t *describe_attach(const struct settings *settings)
{
    int error = host_try_attach();
    return json_pack("{sb sb ss?}", "works", error == 0, "enabled", settings->cma, "error",
                     error ? strerror(error) : NULL);
}

static json_t *describe_mpi(struct launcher *launcher)
{
    launcher_identify(launcher);
    struct selection selection = selection_choose(launcher, VIA_ANY, FOR_ONE_JOB);
    bool is_fit = launcher->obstacle[0] == '\0';
    const char *via = selection.via == VIA_PML ? "pml" : "provider";
    return json_pack("{so ss so ss? so}", "launcher", text(launcher->path.text), "name",
                     mpi_name(launcher->mpi), "version", text(launcher->version), "via",
                     is_fit ? via : NULL, "reason",
                     text(is_fit ? selection.reason : launcher->obstacle));
}

/* Every launcher in PATH, once however many names it has. */
static json_t *describe_mpis(void)
{
    static const char *const names[] = {"mpirun", "mpiexec", "mpirun.openmpi", "mpirun.mpich"};
    json_t *list = json_array(), *seen = json_object();
    struct span path = span_of(getenv("PATH") ? getenv("PATH") : ""), directory;
    while (path.length > 0) {
        span_split(&path, ':', &directory);
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            struct path file =
                path_format("%.*s/%s", (int)directory.length, directory.start, names[i]);
            struct launcher launcher;
            char real[PATH_MAX];
            if (!launcher_locate(file.text, &launcher) || !realpath(file.text, real) ||
                json_object_get(seen, real))
                continue;
            json_object_set_new_nocheck(seen, real, json_true());
            json_array_append_new(list, describe_mpi(&launcher));
        }
    }
    json_decref(seen);
    return list;
}

/* The one that the loader finds. An MPI may bring its own. */
static json_t *describe_libfabric(void)
{
    void *library = dlopen("libfabric.so.1", RTLD_LAZY);
    void *symbol = library ? dlsym(library, "fi_version") : NULL;
    Dl_info place;
    if (!symbol || !dladdr(symbol, &place))
        return json_null();
    uint32_t version = ((uint32_t(*)(void))symbol)();
    return json_pack("{so so}", "version", json_sprintf("%u.%u", version >> 16, version & 0xffff),
                     "path", text(place.dli_fname));
}

static json_t *describe_settings(const struct settings_file *file)
{
    static const char *const origins[] = {
        [FROM_DEFAULT] = "default", [FROM_FILE] = "file", [FROM_ENVIRONMENT] = "environment"};
    json_t *list = json_array();
    for (size_t i = 0; i < settings_count; i++) {
        const struct setting *setting = &settings_table[i];
        struct setting_value value = setting_value(setting, file);
        bool is_filed = value.origin == FROM_FILE;
        json_array_append_new(
            list,
            json_pack("{ss so sb ss so so ss ss ss}", "name", setting->name, "value",
                      text(value.text), "set", value.origin != FROM_DEFAULT, "origin",
                      origins[value.origin], "file", text(is_filed ? file->path : NULL), "line",
                      is_filed ? json_integer(value.line) : json_null(), "default",
                      setting->default_value, "accepts", setting->accepts, "help", setting->help));
    }
    return list;
}

static json_t *describe_tuning(void)
{
    json_t *list = json_array();
    for (size_t i = 0; i < tuning_count; i++) {
        const struct tuning_entry *entry = &tuning_table[i];
        json_array_append_new(
            list, json_pack("{ss ss sb ss ss ss ss}", "name", entry->name, "value",
                            tuning_format(entry->unit, *entry->value).text, "set",
                            *entry->value != entry->default_value, "default",
                            tuning_format(entry->unit, entry->default_value).text, "least",
                            tuning_format(entry->unit, entry->least).text, "most",
                            tuning_format(entry->unit, entry->most).text, "reason", entry->reason));
    }
    return json_pack("{so}", "tuning", list);
}

static json_t *gather(const struct settings *settings)
{
    struct path provider = installed_provider();
    json_t *info = json_pack("{ss so}", "version", WEFT_VERSION, "provider",
                             text(access(provider.text, R_OK) == 0 ? provider.text : NULL));
    json_object_set_new(info, "interfaces", describe_interfaces(settings));
    json_object_set_new(info, "cross_memory_attach", describe_attach(settings));
    json_object_set_new(info, "mpis", describe_mpis());
    json_object_set_new(info, "libfabric", describe_libfabric());
    const struct settings_file *file = checked_settings_file();
    json_object_set_new(info, "settings_file", text(file->path[0] ? file->path : NULL));
    json_object_set_new(info, "settings", describe_settings(file));
    return info;
}

/* ---- The page ---- */

static struct printable field(json_t *object, const char *key, const char *otherwise)
{
    const char *value = json_string_value(json_object_get(object, key));
    return printable(value && value[0] != '\0' ? value : otherwise);
}

static int number(json_t *object, const char *key)
{
    return (int)json_integer_value(json_object_get(object, key));
}

static bool flag(json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static void print_interface(json_t *interface)
{
    char block[IP_TEXT_MAX + sizeof "/128"], speed[32] = "-";
    snprintf(block, sizeof block, "%.*s/%hhu", IP_TEXT_MAX, field(interface, "address", "").text,
             (unsigned char)number(interface, "prefix"));
    if (number(interface, "speed_mbit") > 0)
        snprintf(speed, sizeof speed, "%g Gbit/s", number(interface, "speed_mbit") / 1e3);
    bool used = flag(interface, "used");
    printf("  %s %-28s %10s  MTU %-5d  %s%s%s: %s\n",
           padded(field(interface, "name", "").text, 10).text, block, speed,
           number(interface, "mtu"), colour(used ? GREEN : DIM), used ? "used" : "unused",
           colour(PLAIN), field(interface, "reason", "").text);
}

static void print_mpi(json_t *mpi)
{
    printf("  %s %s (%s)\n    weft run: via %s", field(mpi, "name", "").text,
           field(mpi, "version", "").text, field(mpi, "launcher", "").text,
           field(mpi, "via", "nothing").text);
    printf(" (%s)\n", field(mpi, "reason", "the direct component fits").text);
    if (equal(field(mpi, "name", "").text, mpi_name(MPICH)) &&
        !json_is_null(json_object_get(mpi, "via")))
        puts("    inside a host: MPICH's own shared memory, unless MPIR_CVAR_NOLOCAL=1");
}

static void print_setting(json_t *setting)
{
    printf("  %s%s%s = %s", colour(flag(setting, "set") ? YELLOW : PLAIN),
           field(setting, "name", "").text, colour(PLAIN), field(setting, "value", "unset").text);
    if (number(setting, "line") > 0)
        printf(" (from %s:%d; default: %s)\n", field(setting, "file", "").text,
               number(setting, "line"), field(setting, "default", "unset").text);
    else if (flag(setting, "set"))
        printf(" (from the environment; default: %s)\n", field(setting, "default", "unset").text);
    else
        puts(" (default)");
    printf("    %s: %s\n", field(setting, "help", "").text, field(setting, "accepts", "").text);
}

static void print_tuning_entry(json_t *entry)
{
    printf("  %s%s%s = %s", colour(flag(entry, "set") ? YELLOW : PLAIN),
           field(entry, "name", "").text, colour(PLAIN), field(entry, "value", "").text);
    if (flag(entry, "set"))
        printf(" (default: %s)", field(entry, "default", "").text);
    printf("\n    %s\n", json_string_value(json_object_get(entry, "reason")));
}

static void print_list(const char *heading, json_t *list, void (*print_item)(json_t *))
{
    print_heading("\n%s", heading);
    for (size_t i = 0; i < json_array_size(list); i++)
        print_item(json_array_get(list, i));
    if (json_array_size(list) == 0)
        puts("  none");
}

static void print_page(json_t *info)
{
    json_t *libfabric = json_object_get(info, "libfabric");
    json_t *attach = json_object_get(info, "cross_memory_attach");
    print_heading("weft " WEFT_VERSION);
    printf("  provider             %s\n", field(info, "provider", "missing").text);
    printf("  settings file        %s\n", field(info, "settings_file", "none").text);
    printf("  libfabric            %s (%s)\n", field(libfabric, "version", "not found").text,
           field(libfabric, "path", "an MPI may bring its own").text);
    printf("  cross-memory attach  %s%s%s\n",
           flag(attach, "works") ? "works" : "forbidden: ", field(attach, "error", "").text,
           flag(attach, "enabled") ? "" : "; FI_WEFT_CMA is off");
    print_list("Interfaces", json_object_get(info, "interfaces"), print_interface);
    print_list("MPIs in PATH", json_object_get(info, "mpis"), print_mpi);
    print_list("Settings", json_object_get(info, "settings"), print_setting);
}

int info_command(char **arguments)
{
    bool as_json = false, shows_tuning = false;
    for (; *arguments; arguments++) {
        if (equal(*arguments, "--json"))
            as_json = true;
        else if (equal(*arguments, "--tuning"))
            shows_tuning = true;
        else
            return help_or_refuse("info", usage, *arguments);
    }
    const struct settings *settings = checked_settings();
    json_t *info = shows_tuning ? describe_tuning() : gather(settings);
    if (as_json) {
        json_dumpf(info, stdout, JSON_INDENT(2));
        putchar('\n');
    } else if (shows_tuning) {
        print_heading("weft " WEFT_VERSION);
        print_list("Thresholds and durations", json_object_get(info, "tuning"), print_tuning_entry);
    } else {
        print_page(info);
    }
    json_decref(info);
    return EXIT_SUCCESS;
}
