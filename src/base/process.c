#include "base/process.h"

#include "base/parse.h"

FILE *process_open(pid_t process, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", process, name);
    return fopen(path, "re");
}

static enum process_state state_of(char letter)
{
    switch (letter) {
    case 'R':
        return PROCESS_RUNNING;
    case 'T':
    case 't':
        return PROCESS_STOPPED;
    case 'Z':
    case 'X':
        return PROCESS_GONE;
    default:
        return PROCESS_ASLEEP;
    }
}

struct process_facts process_facts(pid_t process)
{
    struct process_facts facts = {0};
    FILE *status = process_open(process, "status");
    if (!status)
        return facts;
    for (char line[256]; !facts.threads && fgets(line, sizeof line, status);) {
        struct span value = span_of(line), field;
        uint64_t number = 0;
        span_split(&value, ':', &field);
        parse_number(value, INT32_MAX, &number);
        if (span_is(field, "Name"))
            snprintf(facts.name, sizeof facts.name, "%.*s", (int)value.length, value.start);
        else if (span_is(field, "State"))
            facts.state = state_of(*value.start);
        else if (span_is(field, "PPid"))
            facts.parent = (pid_t)number;
        else if (span_is(field, "Threads"))
            facts.threads = (int)number;
    }
    fclose(status);
    return facts;
}
