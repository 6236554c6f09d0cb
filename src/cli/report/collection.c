#include "cli/report/collection.h"

#include "cli/terminal.h"

#include <errno.h>
#include <fnmatch.h>
#include <fts.h>

static void leave_out(struct collection *collection, const char *path, const char *why)
{
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s is left out: %s", printable(path).text, printable(why).text);
    words_add(&collection->problems, line);
}

static void add_file(struct collection *collection, const char *path)
{
    struct problem problem;
    struct record *record = record_load(path, &problem);
    if (!record) {
        leave_out(collection, path, problem.text);
        return;
    }
    /* Gathering from hosts that share a file system brings the same file many times. */
    if (map_get(&collection->by_id, record->ids[0])) {
        record_free(record);
        return;
    }
    if (collection->count == collection->room) {
        collection->room = 2 * collection->room + 1;
        collection->records =
            or_die(reallocarray(collection->records, collection->room, sizeof(struct record *)));
    }
    collection->records[collection->count++] = record;
    for (size_t i = 0; i < record->id_count; i++)
        remember(&collection->by_id, record->ids[i], record);
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool is_wanted(const FTSENT *entry)
{
    if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP || entry->fts_info == FTS_DC)
        return false;
    return entry->fts_level == FTS_ROOTLEVEL ||
           fnmatch("*.json", entry->fts_name, FNM_CASEFOLD | FNM_PERIOD) == 0;
}

void collection_add(struct collection *collection, const char *path)
{
    char *roots[] = {(char *)path, NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
    if (!walk) {
        leave_out(collection, path, strerror(errno));
        return;
    }
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)
            leave_out(collection, entry->fts_path, strerror(entry->fts_errno));
        else if (is_wanted(entry))
            add_file(collection, entry->fts_path);
    }
    fts_close(walk);
}

void collection_free(struct collection *collection)
{
    for (size_t i = 0; i < collection->count; i++)
        record_free(collection->records[i]);
    free(collection->records);
    map_clear(&collection->by_id);
    words_free(&collection->problems);
}
