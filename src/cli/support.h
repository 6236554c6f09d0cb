/* What the subcommands share. Unlike the library, they exit on a mistake or when out of memory. */
#pragma once

#include "base/parse.h"
#include "base/settings.h"

#include <pthread.h>
#include <string.h>
#include <sys/types.h>

enum { EXIT_USAGE = 2 };

_Noreturn void die(int status, const char *format, ...) PRINTF_LIKE(2);

/* Passes on what an allocation has returned, unless that is null. */
void *or_die(void *allocated);

/* The caller frees the result. */
char *format_or_die(const char *format, ...) PRINTF_LIKE(1);

/* Grows an allocated list, which may be null or empty. */
void append_item(char **list, char separator, const char *item);

/* Whether a list such as " a b c ", with a space on both sides of each word, has this one. */
bool is_listed(const char *list, const char *word);

/* Zeroed. A count may be 0. */
void *allocate_or_die(size_t count, size_t size);

/* Exits if one is wrong. */
const struct settings *checked_settings(void);

/* The one that checked_settings() has read. */
const struct settings_file *checked_settings_file(void);

/* If the words start "NAME VALUE" or "NAME=VALUE", sets `value` and moves to the last of them. */
bool take_option(char ***words, const char *name, const char **value);

/* For a word that is none of a command's own: prints `usage` if it asks for help, or else exits. */
int help_or_refuse(const char *command, const char *usage, const char *word);

/* Empty if it is unset. */
const char *variable(const char *name);
void set_variable(const char *name, const char *value);

pthread_t start_thread_or_die(void *(*run)(void *), void *argument);

/* The child dies with its parent. */
pid_t fork_or_die(void);

struct path {
    char text[PATH_MAX];
};

/* Exits if it is too long. */
struct path path_format(const char *format, ...) PRINTF_LIKE(1);

/* Taken from the current directory. */
struct path absolute_path(const char *path);

/* A growing list that owns its words. Unless empty, it ends with NULL, as exec wants. */
struct words {
    char **at;
    size_t count;
};

void words_add(struct words *words, const char *word);
bool words_have(const struct words *words, const char *word);
void words_free(struct words *words);

/* Prints `word` so that a POSIX shell reads it back unchanged. */
void print_quoted(const char *word);

/* Prints a shell's line for each of these variables of this process. */
void print_exports(const struct words *names);

static inline bool equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool is_help(const char *word)
{
    return equal(word, "--help") || equal(word, "-h");
}

/* The running command, and a file under the prefix that it is installed in. */
struct path own_path(void);
struct path installed_file(const char *file);
