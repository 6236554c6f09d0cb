/* Prints the table of settings for the manual. scripts/settings-reference puts it in the pages. */
#include "base/settings.h"

#include <stdio.h>
#include <stdlib.h>

static void print_escaped(const char *text, const char *special)
{
    for (; *text; text++) {
        if (strchr(special, *text))
            putchar('\\');
        putchar(*text);
    }
}

static const char *default_of(const struct setting *setting)
{
    return *setting->default_value ? setting->default_value : "unset";
}

static void print_markdown(void)
{
    static const char special[] = "\\|*_<[";
    puts("\n| Setting | Default | Meaning | Accepts |\n|---|---|---|---|");
    for (size_t i = 0; i < settings_count; i++) {
        const struct setting *setting = &settings_table[i];
        const char *quote = *setting->default_value ? "`" : "";
        printf("| `%s` | %s%s%s | ", setting->name, quote, default_of(setting), quote);
        print_escaped(setting->help, special);
        fputs(" | ", stdout);
        print_escaped(setting->accepts, special);
        puts(" |");
    }
    putchar('\n');
}

static void print_roff(void)
{
    static const char special[] = "\\-";
    for (size_t i = 0; i < settings_count; i++) {
        const struct setting *setting = &settings_table[i];
        printf(".TP\n.BR %s \" (default: %s)\"\n", setting->name, default_of(setting));
        print_escaped(setting->help, special);
        fputs(".\nAccepts ", stdout);
        print_escaped(setting->accepts, special);
        puts(".");
    }
}

int main(int argc, char **argv)
{
    const char *format = argc == 2 ? argv[1] : "";
    if (strcmp(format, "markdown") == 0) {
        print_markdown();
    } else if (strcmp(format, "roff") == 0) {
        print_roff();
    } else {
        fputs("usage: settings-reference markdown|roff\n", stderr);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
