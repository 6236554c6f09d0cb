/* The file of settings: where it is, and its NAME=value lines. It knows no setting by name. */
#pragma once

#include "base/parse.h"

#include <limits.h>

#define SETTINGS_FILE_VARIABLE "FI_WEFT_CONFIG"

struct assignment {
    const char *name, *value;
    unsigned line;
};

struct settings_file {
    char path[PATH_MAX]; /* empty if there is no file */
    char *text;          /* which the assignments point into */
    struct assignment *assignments;
    size_t count;
};

/* Reads the file that FI_WEFT_CONFIG names, or else this install's if it has one. Logs each fault
 * and returns -EINVAL if there was one. The file must be freed in either case. */
int settings_file_read(struct settings_file *file);
void settings_file_free(struct settings_file *file);
