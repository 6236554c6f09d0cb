#include "base/launcher.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What a launcher gives each rank. It may itself run under another and pass that one's variables
 * on, so those of the inner launchers come first. All but the last hold the rank's number. */
static const char *const variables[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMI_ID", "PMIX_RANK",
                                        "PMIX_NAMESPACE"};

int launcher_rank(void)
{
    for (size_t i = 0; i < COUNT_OF(variables) - 1; i++) {
        const char *text = getenv(variables[i]);
        char *end = NULL;
        long rank = text && *text ? strtol(text, &end, 10) : NO_RANK;
        if (rank >= 0 && rank < INT32_MAX && *end == '\0')
            return (int)rank;
    }
    return NO_RANK;
}

static FILE *open_in_proc(pid_t process, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", process, name);
    return fopen(path, "re");
}

static bool is_as_here(const char *entry, const char *name)
{
    const char *value = getenv(name);
    size_t length = strlen(name);
    return value && strncmp(entry, name, length) == 0 && entry[length] == '=' &&
           strcmp(entry + length + 1, value) == 0;
}

/* A wrapper was started with this very rank's variables, and the launcher was not. */
static bool is_wrapper(pid_t process)
{
    FILE *environment = open_in_proc(process, "environ");
    if (!environment)
        return false;
    unsigned missing = 0;
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        missing |= getenv(variables[i]) ? 1U << i : 0;
    char *entry = NULL;
    for (size_t room = 0; getdelim(&entry, &room, '\0', environment) > 0;)
        for (size_t i = 0; i < COUNT_OF(variables); i++)
            missing &= is_as_here(entry, variables[i]) ? ~(1U << i) : ~0U;
    free(entry);
    fclose(environment);
    return missing == 0;
}

/* 0 if it cannot be told. */
static pid_t parent_of(pid_t process)
{
    static const char field[] = "PPid:";
    FILE *status = open_in_proc(process, "status");
    if (!status)
        return 0;
    pid_t parent = 0;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, field, sizeof field - 1) == 0)
            parent = (pid_t)strtol(line + sizeof field - 1, NULL, 10);
    fclose(status);
    return parent;
}

pid_t launcher_process(void)
{
    pid_t process = getppid();
    if (launcher_rank() == NO_RANK)
        return process;
    for (pid_t parent; is_wrapper(process) && (parent = parent_of(process)) > 1;)
        process = parent;
    return process;
}
