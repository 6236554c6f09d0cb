/* What a host tells the others about itself. */
#include "cli/doctor/doctor.h"
#include "cli/support.h"
#include "engine/engine.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* Short, so that it gives no key away. */
static uint32_t digest(const void *bytes, size_t size)
{
    uint32_t hash[crypto_generichash_BYTES / sizeof(uint32_t)];
    crypto_generichash((uint8_t *)hash, sizeof hash, bytes, size, NULL, 0);
    return hash[0];
}

static uint32_t digest_key(const char *path)
{
    static uint8_t key[64 * KIB];
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return 0;
    ssize_t size = read(fd, key, sizeof key);
    close(fd);
    return size > 0 ? digest(key, size) : 0;
}

static void add_settings(struct card *card)
{
    for (size_t i = 0; i < min_u64(settings_count, SETTINGS_MAX); i++) {
        const struct setting *setting = &settings_table[i];
        const char *text = setting_value(setting, checked_settings_file()).text;
        struct settings alone;
        memset(&alone, 0, sizeof alone);
        if (text[0] != '\0')
            setting->parse(text, &alone);
        snprintf(card->settings[i].text, sizeof card->settings[i].text, "%s", text);
        card->settings[i].meaning =
            alone.key_file[0] ? digest_key(alone.key_file) : digest(&alone, sizeof alone);
    }
}

static void add_addresses(struct card *card, const struct settings *settings)
{
    struct host_address *addresses;
    size_t count = host_addresses(settings, &addresses);
    for (size_t i = 0; i < count && card->address_count < ADDRESSES_MAX; i++) {
        const struct host_address *address = &addresses[i];
        bool is_wanted = address->use == USE_YES ||
                         (address->use == USE_DOWN &&
                          settings_allow_interface(settings, address->name, address->interface.ip));
        if (is_wanted && address->interface.kind != INTERFACE_LOOPBACK) {
            card->mtus[card->address_count] = host_mtu(address->name);
            card->addresses[card->address_count++] = *address;
        }
    }
    free(addresses);
}

/* Returns the limit as it was. The probes may need more than a job's rank does. */
static uint64_t raise_descriptor_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    return limit.rlim_cur;
}

int card_try_engine(const struct settings *settings)
{
    struct worker *worker;
    int status = worker_open(settings, &worker);
    if (status == 0)
        worker_close(worker);
    return -status;
}

void card_write(struct card *card, const struct settings *settings)
{
    if (sodium_init() < 0)
        die(EXIT_FAILURE, "cannot start libsodium");
    memset(card, 0, sizeof *card);
    gethostname(card->name, sizeof card->name - 1);
    randombytes_buf(card->question, SECRET_SIZE);
    randombytes_buf(card->answer, SECRET_SIZE);
    card->has_tcp = settings->tcp;
    card->range_size = settings->port_low ? settings->port_high - settings->port_low + 1 : 0;
    card->cores = sysconf(_SC_NPROCESSORS_ONLN);
    card->descriptor_limit = raise_descriptor_limit();
    card->attach_error = settings->shm && settings->cma ? host_try_attach() : 0;
    add_settings(card);
    if (settings->tcp)
        add_addresses(card, settings);
}

void card_clean(struct card *card)
{
    card->name[HOST_NAME_MAX] = '\0';
    card->trial.mpi[sizeof card->trial.mpi - 1] = '\0';
    card->trial.text[sizeof card->trial.text - 1] = '\0';
    card->address_count = min_u64(card->address_count, ADDRESSES_MAX);
    card->port_count = min_u64(card->port_count, PORTS_MAX);
    for (size_t i = 0; i < ADDRESSES_MAX; i++) {
        struct host_address *address = &card->addresses[i];
        address->name[INTERFACE_NAME_SIZE - 1] = '\0';
        address->interface.prefix = min_u64(address->interface.prefix, IP_BITS);
    }
    for (size_t i = 0; i < SETTINGS_MAX; i++)
        card->settings[i].text[sizeof card->settings[i].text - 1] = '\0';
}

int card_find(const struct card *card, struct ip ip)
{
    for (size_t i = 0; i < card->address_count; i++)
        if (card->addresses[i].use == USE_YES && ip_equal(card->addresses[i].interface.ip, ip))
            return (int)i;
    return -1;
}
