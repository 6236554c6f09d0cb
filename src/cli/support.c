#include "cli/support.h"

#include <errno.h>
#include <libgen.h>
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

void *or_die(void *allocated)
{
    if (!allocated)
        die(EXIT_FAILURE, "out of memory");
    return allocated;
}

char *format_or_die(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return or_die(length < 0 ? NULL : text);
}

void append_item(char **list, char separator, const char *item)
{
    char *old = *list;
    *list = old && *old ? format_or_die("%s%c%s", old, separator, item) : or_die(strdup(item));
    free(old);
}

bool is_listed(const char *list, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = list; length > 0 && (at = strstr(at + 1, word));) {
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    }
    return false;
}

void *allocate_or_die(size_t count, size_t size)
{
    return or_die(calloc(count ? count : 1, size));
}

const struct settings *checked_settings(void)
{
    static struct settings settings;
    static bool is_loaded;
    if (!is_loaded && settings_load(&settings) != 0)
        exit(EXIT_USAGE);
    is_loaded = true;
    return &settings;
}

const struct settings_file *checked_settings_file(void)
{
    static struct settings_file file;
    if (!file.text && settings_file_read(&file) != 0)
        exit(EXIT_USAGE);
    return &file;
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

const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

void set_variable(const char *name, const char *value)
{
    if (setenv(name, value, 1) != 0)
        die(EXIT_FAILURE, "cannot set %s: %s", name, strerror(errno));
}

pthread_t start_thread_or_die(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run, argument);
    if (error != 0)
        die(EXIT_FAILURE, "cannot start a thread: %s", error_text(error));
    return thread;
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

struct path absolute_path(const char *path)
{
    char here[PATH_MAX] = "";
    if (path[0] != '/' && !getcwd(here, sizeof here))
        die(EXIT_FAILURE, "%s: cannot find the current directory: %s", path, strerror(errno));
    return path_format("%s%s%s", here, strlen(here) > 1 ? "/" : "", path);
}

void words_add(struct words *words, const char *word)
{
    words->at = or_die(reallocarray(words->at, words->count + 2, sizeof *words->at));
    words->at[words->count++] = or_die(strdup(word));
    words->at[words->count] = NULL;
}

bool words_have(const struct words *words, const char *word)
{
    for (size_t i = 0; i < words->count; i++)
        if (equal(words->at[i], word))
            return true;
    return false;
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

void print_exports(const struct words *names)
{
    for (size_t i = 0; i < names->count; i++) {
        printf("export %s=", names->at[i]);
        print_quoted(variable(names->at[i]));
        putchar('\n');
    }
}

struct path own_path(void)
{
    struct path self;
    if (!realpath("/proc/self/exe", self.text))
        die(EXIT_FAILURE, "cannot find where weft is installed: %s", strerror(errno));
    return self;
}

struct path installed_file(const char *file)
{
    struct path self = own_path();
    return path_format("%s/%s", dirname(dirname(self.text)), file);
}
