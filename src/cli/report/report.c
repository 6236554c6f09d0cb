/* weft report: what a job's statistics files say. */
#include "cli/command.h"
#include "cli/report/summary.h"
#include "cli/terminal.h"

#include <errno.h>

static const char usage[] =
    "usage: weft report DIR... [--html FILE]\n"
    "\n"
    "Summarises the statistics that jobs wrote to DIR: traffic by transport and rail, the busiest\n"
    "pairs, message sizes, unexpected messages and failovers. DIR may also be a single file.\n"
    "\n"
    "  --html FILE   also write one self-contained page, with a heat map and a timeline\n"
    "\n"
    "The exit status is 1 if a file was left out or a rank is missing.\n"
    "\n"
    "Examples:\n"
    "  weft run --stats stats -n 4 ./app\n"
    "  weft report stats --html report.html\n";

struct options {
    bool help;
    const char *html;
    struct words paths;
};

static struct options parse_options(char **words)
{
    struct options options = {0};
    for (bool only_paths = false; *words; words++) {
        if (only_paths || (*words)[0] != '-')
            words_add(&options.paths, *words);
        else if (equal(*words, "--"))
            only_paths = true;
        else if (is_help(*words))
            options.help = true;
        else if (!take_option(&words, "--html", &options.html))
            die(EXIT_USAGE, "there is no option '%s'; see 'weft report --help'",
                printable(*words).text);
    }
    if (!options.help && options.paths.count == 0)
        die(EXIT_USAGE, "report needs the directory that FI_WEFT_STATS named");
    return options;
}

static void note_missing_ranks(const struct summary *job, struct words *problems)
{
    const struct record *first = job->records[0];
    char line[PATH_MAX];
    if (job->ranks_present == job->ranks)
        return;
    snprintf(line, sizeof line,
             "%s%s%s has no file for rank%s %s of %d: a rank that is killed writes none, and each "
             "writes on its own host",
             printable(first->program).text, *first->job ? ", job " : "",
             printable(first->job).text, plural((size_t)(job->ranks - job->ranks_present)),
             job->missing, job->ranks);
    words_add(problems, line);
}

static bool save_page(const char *path, const struct summary *jobs, size_t count,
                      const struct words *problems)
{
    FILE *out = fopen(path, "we");
    bool is_saved = out && write_page(out, jobs, count, problems);
    if (out && fclose(out) != 0)
        is_saved = false;
    if (!is_saved)
        fprintf(stderr, "weft: cannot write %s: %s\n", printable(path).text, strerror(errno));
    return is_saved;
}

static bool report_jobs(struct collection *collection, const char *html)
{
    struct summary *jobs = allocate_or_die(collection->count, sizeof *jobs);
    size_t count = 0;
    collection_sort_into_jobs(collection);
    for (size_t first = 0; first < collection->count; first += jobs[count++].record_count) {
        jobs[count] = summarise(collection, first);
        note_missing_ranks(&jobs[count], &collection->problems);
        if (count > 0)
            puts("\n");
        print_summary(&jobs[count]);
    }
    fflush(stdout); /* so that complaints come last, where they are seen */
    bool is_done = !html || save_page(html, jobs, count, &collection->problems);
    for (size_t i = 0; i < count; i++)
        summary_free(&jobs[i]);
    free(jobs);
    return is_done;
}

static bool report(const struct options *options)
{
    struct collection collection = {0};
    for (size_t i = 0; i < options->paths.count; i++)
        collection_add(&collection, options->paths.at[i]);
    bool is_done = collection.count > 0 && report_jobs(&collection, options->html);
    for (size_t i = 0; i < collection.problems.count; i++)
        fprintf(stderr, "weft: %s\n", collection.problems.at[i]);
    if (collection.count == 0 && collection.problems.count == 0)
        fprintf(stderr, "weft: no statistics in %s%s; 'weft run --stats DIR' collects them\n",
                printable(options->paths.at[0]).text,
                options->paths.count > 1 ? " or the rest" : "");
    is_done &= collection.problems.count == 0;
    collection_free(&collection);
    return is_done;
}

int report_command(char **arguments)
{
    struct options options = parse_options(arguments);
    if (options.help)
        fputs(usage, stdout);
    bool is_done = options.help || report(&options);
    words_free(&options.paths);
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}
