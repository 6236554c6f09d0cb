/* Any text for any setting is refused, or gives settings that can be used. */
#include "base/settings.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    const struct setting *setting = &settings_table[take_byte(&input) % settings_count];
    char *text = calloc(input.left + 1, 1);
    require(text);
    take(&input, text, input.left);

    struct settings settings = {0};
    if (text[0] != '\0' && setting->parse(text, &settings)) {
        require(settings.port_low <= settings.port_high);
        require(settings.iface_rule_count <= IFACE_RULES_MAX);
        require(memchr(settings.key_file, '\0', sizeof settings.key_file));
        for (size_t i = 0; i < settings.iface_rule_count; i++)
            require(settings.iface_rules[i].prefix <= IP_BITS);
        settings_allow_interface(&settings, "eth0", ip_from_v4((uint8_t[]){10, 0, 0, 1}));
    }
    free(text);
    return 0;
}
