#include "cli/doctor/findings.h"

#include "cli/support.h"
#include "cli/terminal.h"

#include <assert.h>
#include <stdarg.h>

enum { KINDS_MAX = 32, EXAMPLES_MAX = 6 };

static struct group {
    const struct finding_kind *kind;
    struct words examples;
    size_t count;
} groups[KINDS_MAX];

void found(const struct finding_kind *kind, const char *format, ...)
{
    struct group *group = groups;
    while (group->kind && group->kind != kind)
        group++;
    assert(group < &groups[KINDS_MAX - 1]);
    group->kind = kind;
    if (group->count++ >= EXAMPLES_MAX)
        return;
    char text[sizeof(struct printable)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    words_add(&group->examples, printable(text).text);
}

static size_t print_groups(enum severity severity, enum colour shade, const char *label)
{
    size_t total = 0;
    for (struct group *group = groups; group->kind; group++) {
        if (group->kind->severity != severity)
            continue;
        printf("\n%s%s:%s %s\n", colour(shade), label, colour(PLAIN), group->kind->title);
        for (size_t i = 0; i < group->examples.count; i++)
            printf("  %s\n", group->examples.at[i]);
        if (group->count > EXAMPLES_MAX)
            printf("  and %zu more\n", group->count - EXAMPLES_MAX);
        printf("  What to do: %s\n", group->kind->advice);
        words_free(&group->examples);
        total++;
    }
    return total;
}

bool findings_print(void)
{
    size_t problems = print_groups(PROBLEM, RED, "Problem");
    size_t warnings = print_groups(WARNING, YELLOW, "Warning");
    memset(groups, 0, sizeof groups);
    if (problems + warnings == 0)
        printf("\n%sAll is well.%s\n", colour(GREEN), colour(PLAIN));
    else
        printf("\n%zu problem%s, %zu warning%s.\n", problems, plural(problems), warnings,
               plural(warnings));
    return problems > 0;
}
