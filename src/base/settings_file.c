#include "base/settings_file.h"

#include "base/log.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t"

enum { FILE_MAX = MIB, INSTALL_DEPTH_MAX = 4 };

/* An install can be moved, so its prefix is what stands above the bin or lib that holds this code.
 */
static bool find_prefix(char prefix[PATH_MAX])
{
    static const char anchor;
    Dl_info symbol;
    struct link_map *object;
    if (!dladdr1(&anchor, &symbol, (void **)&object, RTLD_DL_LINKMAP) ||
        !realpath(object->l_name[0] ? object->l_name : "/proc/self/exe", prefix))
        return false;
    char *slash;
    for (int depth = 0; depth <= INSTALL_DEPTH_MAX && (slash = strrchr(prefix, '/')); depth++) {
        *slash = '\0';
        if (strcmp(slash + 1, "lib") == 0 || strcmp(slash + 1, "bin") == 0)
            return true;
    }
    return false;
}

static bool find_default(char path[PATH_MAX])
{
    char prefix[PATH_MAX];
    return find_prefix(prefix) &&
           snprintf(path, PATH_MAX, "%s/etc/weft.conf", strcmp(prefix, "/usr") ? prefix : "") <
               PATH_MAX &&
           access(path, F_OK) == 0;
}

/* Returns what is wrong, or NULL. */
static const char *read_text(int fd, char **text)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_text(errno);
    if (!S_ISREG(status.st_mode)) /* a pipe would serve only the first of a job's processes */
        return "it is not a regular file";
    if (status.st_size > FILE_MAX)
        return "it is too large";
    size_t size = status.st_size, length = 0;
    *text = calloc(size + 1, 1);
    if (!*text)
        return error_text(ENOMEM);
    while (length < size) {
        ssize_t count = read(fd, *text + length, size - length);
        if (count == 0)
            break;
        if (count < 0 && errno != EINTR)
            return error_text(errno);
        length += count > 0 ? count : 0;
    }
    return strlen(*text) < length ? "it is not plain text; save it as UTF-8" : NULL;
}

static char *skip_blanks(char *text)
{
    return text + strspn(text, BLANKS);
}

static bool is_blank(char letter)
{
    return letter == ' ' || letter == '\t';
}

static bool starts_with_curly_quote(const char *text)
{
    return starts_with(text, "“") || starts_with(text, "‘");
}

/* Cuts the value out of what follows the "=". Returns what is wrong, or NULL. */
static const char *take_value(char *text, const char **value)
{
    char *start = skip_blanks(text), *end, quote = '\0';
    if (*start == '"' || *start == '\'') {
        quote = *start++;
        end = strchr(start, quote);
        if (!end)
            return "the closing quote is missing";
        const char *rest = skip_blanks(end + 1);
        if (*rest != '\0' && *rest != '#')
            return "only a comment may follow the closing quote";
    } else {
        for (end = start; *end && !(*end == '#' && is_blank(end[-1]));)
            end++;
        while (end > start && is_blank(end[-1]))
            end--;
    }
    *end = '\0';
    *value = start;
    if (!quote && (strpbrk(start, "\"'") || starts_with_curly_quote(start)))
        return "quotes must be straight ones, around the whole value";
    if ((quote != '\'' && strpbrk(start, "$`")) || (!quote && *start == '~'))
        return "$, ` and ~ are not expanded here; write the value out, or put it in single quotes";
    return NULL;
}

/* Returns what is wrong, or NULL. */
static const char *take_line(struct settings_file *file, char *line, unsigned number)
{
    /* Not only on the first line, since files get joined. */
    if (starts_with(line, BYTE_ORDER_MARK))
        line += strlen(BYTE_ORDER_MARK);
    char *name = skip_blanks(line);
    if (*name == '\0' || *name == '#' || *name == ';')
        return NULL;
    if (starts_with(name, "export") && is_blank(name[strlen("export")]))
        name = skip_blanks(name + strlen("export"));
    char *name_end = name + strcspn(name, BLANKS "="), *equals = skip_blanks(name_end);
    if (name_end == name || *equals != '=')
        return "a line must be NAME=value, or a comment that starts with #";

    struct assignment assignment = {.name = name, .line = number};
    const char *fault = take_value(equals + 1, &assignment.value);
    if (fault)
        return fault;
    *name_end = '\0';
    struct assignment *more = reallocarray(file->assignments, file->count + 1, sizeof *more);
    if (!more)
        return error_text(ENOMEM);
    more[file->count++] = assignment;
    file->assignments = more;
    return NULL;
}

static int take_lines(struct settings_file *file)
{
    enum { FAULTS_MAX = 10 }; /* more, and it is some other kind of file */
    unsigned faults = 0, number = 1;
    for (char *line = file->text; *line && faults < FAULTS_MAX; number++) {
        char *end = line + strcspn(line, "\r\n");
        char *next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
        *end = '\0';
        const char *fault = take_line(file, line, number);
        if (fault) {
            log_error("%s:%u: %s", file->path, number, fault);
            faults++;
        }
        line = next;
    }
    return faults ? -EINVAL : 0;
}

static const char *load(struct settings_file *file)
{
    int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return error_text(errno);
    const char *fault = read_text(fd, &file->text);
    close(fd);
    return fault;
}

int settings_file_read(struct settings_file *file)
{
    *file = (struct settings_file){0};
    const char *variable = getenv(SETTINGS_FILE_VARIABLE);
    struct span named = span_of(variable ? variable : "");
    if (span_is(named, "/dev/null") || (named.length == 0 && !find_default(file->path))) {
        file->path[0] = '\0';
        return 0;
    }
    bool fits = named.length == 0 || span_copy(named, file->path, sizeof file->path);
    const char *fault = fits ? load(file) : error_text(ENAMETOOLONG);
    if (!fault)
        return take_lines(file);
    log_error("cannot read the settings file %s (" SETTINGS_FILE_VARIABLE "): %s", file->path,
              fault);
    return -EINVAL;
}

void settings_file_free(struct settings_file *file)
{
    free(file->assignments);
    free(file->text);
}
