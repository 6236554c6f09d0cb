#include "cli/support.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

void die(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("weft: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(status);
}

void *allocate_or_die(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        die(EXIT_FAILURE, "out of memory");
    return memory;
}

const struct settings *checked_settings(void)
{
    static struct settings settings;
    if (settings_load(&settings) != 0)
        exit(EXIT_USAGE);
    return &settings;
}

bool take_option(char ***words, const char *name, const char **value)
{
    if (!starts_with(**words, name))
        return false;
    const char *rest = **words + strlen(name);
    if (*rest != '=' && *rest != '\0')
        return false;
    *value = *rest == '=' ? rest + 1 : *++*words;
    if (!*value || **value == '\0')
        die(EXIT_USAGE, "%s needs a value", name);
    return true;
}

int help_or_refuse(const char *command, const char *usage, const char *word)
{
    if (!is_help(word))
        die(EXIT_USAGE, "%s does not take '%s'; see 'weft %s --help'", command, word, command);
    fputs(usage, stdout);
    return EXIT_SUCCESS;
}

pid_t fork_or_die(void)
{
    pid_t parent = getpid(), child = fork();
    if (child < 0)
        die(EXIT_FAILURE, "cannot start a process: %s", strerror(errno));
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent))
        _exit(EXIT_FAILURE);
    return child;
}

struct path path_format(const char *format, ...)
{
    struct path path;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    if (length >= PATH_MAX)
        die(EXIT_FAILURE, "the path %.100s... is too long", path.text);
    return path;
}

void words_add(struct words *words, const char *word)
{
    char **grown = reallocarray(words->at, words->count + 2, sizeof *grown);
    char *copy = strdup(word);
    if (!grown || !copy)
        die(EXIT_FAILURE, "out of memory");
    grown[words->count++] = copy;
    grown[words->count] = NULL;
    words->at = grown;
}

void words_free(struct words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->at[i]);
    free(words->at);
}

void print_quoted(const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,@";
    if (word[0] != '\0' && word[strspn(word, plain)] == '\0') {
        fputs(word, stdout);
        return;
    }
    putchar('\'');
    for (; *word; word++) {
        if (*word == '\'')
            fputs("'\\''", stdout);
        else
            putchar(*word);
    }
    putchar('\'');
}
