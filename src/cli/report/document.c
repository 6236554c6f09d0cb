/* Reads a JSON file of bounded size, in UTF-8 or UTF-16. */
#include "cli/report/record.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FILE_MAX = 16 * MIB }; /* room for over 100,000 peers */

struct text {
    char *bytes; /* followed by a null */
    size_t size;
};

bool complain(struct problem *problem, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem->text, sizeof problem->text, format, arguments);
    va_end(arguments);
    return false;
}

static bool read_all(int fd, struct text *text, struct problem *problem)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return complain(problem, "it is not a regular file");
    if (status.st_size > FILE_MAX)
        return complain(problem, "it is too large: the limit is %d MiB", FILE_MAX / MIB);
    size_t size = (size_t)status.st_size;
    text->bytes = allocate_or_die(size + 1, 1);
    for (ssize_t got; (got = read(fd, text->bytes + text->size, size - text->size)) != 0;) {
        if (got < 0)
            return complain(problem, "%s", strerror(errno));
        text->size += (size_t)got;
    }
    return true;
}

/* It stops at a damaged character, and the parser then finds the text cut short. */
static void convert_from_utf16(struct text *text)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return;
    size_t room = 2 * text->size;
    char *converted = allocate_or_die(room + 1, 1), *in = text->bytes, *out = converted;
    iconv(converter, &in, &text->size, &out, &room);
    iconv_close(converter);
    free(text->bytes);
    *text = (struct text){converted, (size_t)(out - converted)};
}

static json_t *parse(struct text *text, struct problem *problem)
{
    static const char utf8_mark[] = "\xef\xbb\xbf";
    if (starts_with(text->bytes, "\xff\xfe") || starts_with(text->bytes, "\xfe\xff"))
        convert_from_utf16(text);
    size_t start = starts_with(text->bytes, utf8_mark) ? strlen(utf8_mark) : 0;
    json_error_t error;
    json_t *json = json_loadb(text->bytes + start, text->size - start, JSON_DECODE_ANY, &error);
    if (json)
        return json;
    bool began_well = text->bytes[start + strspn(text->bytes + start, " \t\r\n")] == '{';
    if (json_error_code(&error) == json_error_stack_overflow)
        complain(problem, "it is nested too deeply");
    else if (text->size == start)
        complain(problem, "it is empty");
    else if (began_well && start + (size_t)error.position >= text->size)
        complain(problem, "it is truncated after %zu bytes", text->size);
    else
        complain(problem, "it is not JSON: line %d: %s", error.line, error.text);
    return NULL;
}

json_t *document_load(const char *path, struct problem *problem)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC); /* a FIFO would wait for a writer */
    if (fd < 0) {
        complain(problem, "%s", strerror(errno));
        return NULL;
    }
    struct text text = {0};
    json_t *json = read_all(fd, &text, problem) && text.bytes ? parse(&text, problem) : NULL;
    close(fd);
    free(text.bytes);
    return json;
}
