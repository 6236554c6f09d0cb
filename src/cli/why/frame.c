#include "cli/why/frame.h"

#include "base/map.h"
#include "cli/support.h"
#include "cli/terminal.h"
#include "why/explanation.h"

#include <math.h>
#include <stdlib.h>

enum { BAR_WIDTH = 10, MAP_WIDTH = 64, MAP_ROWS_MAX = 4, HOST_WIDTH = 10, FIXED_COLUMNS = 55 };

/* ---- Rails ---- */

static const struct status_item *rail_named(const struct status *status, const char *name)
{
    status_for_each (item, status)
        if (item->kind == ITEM_RAIL && equal(item->name, name))
            return item;
    return NULL;
}

static double rate_of(uint64_t before, uint64_t now, const struct rank *rank)
{
    return now > before
               ? (double)(now - before) * 1e9 / (double)(rank->status->time - rank->before->time)
               : 0;
}

/* `sent_by_host` holds a sum for each rail of each host. */
static void add_rail(struct rail_load *load, const struct rank *rank, const struct status_item *now,
                     struct map *sent_by_host)
{
    const struct status_item *before = rail_named(rank->before, now->name);
    double sent = rate_of(before ? before->size : 0, now->size, rank);
    load->sent += sent;
    load->received += rate_of(before ? before->received : 0, now->received, rank);
    load->failed_on = now->failed_for > 0 ? rank->status->host : load->failed_on;

    uint64_t key = hash_text(hash_text(0, rank->status->host), now->name);
    double *sum = map_get(sent_by_host, key);
    if (!sum && map_put(sent_by_host, key, sum = allocate_or_die(1, sizeof *sum)) < 0)
        die(EXIT_FAILURE, "out of memory");
    *sum += sent;
    if (now->speed > 0)
        load->load = fmax(load->load, *sum * 8 / (now->speed * 1e6));
}

size_t measure_rails(const struct picture *picture, struct rail_load loads[RAIL_LOADS_MAX])
{
    struct map sent_by_host = {0};
    size_t count = 0;
    for (const struct rank *rank = picture->ranks; rank < picture->ranks + picture->size; rank++) {
        if (!rank->before)
            continue;
        status_for_each (item, rank->status) {
            size_t at = 0;
            while (at < count && !equal(loads[at].name, item->name))
                at++;
            if (item->kind != ITEM_RAIL || at == RAIL_LOADS_MAX)
                continue;
            if (at == count)
                loads[count++] = (struct rail_load){.name = item->name, .load = -1};
            add_rail(&loads[at], rank, item, &sent_by_host);
        }
    }
    for (size_t i = 0; i < sent_by_host.capacity; i++)
        free(sent_by_host.slots[i].value);
    map_clear(&sent_by_host);
    return count;
}

static void print_share(double share)
{
    long length = lround(fmin(share, 1) * BAR_WIDTH);
    printf(" %3.0f%% %s", 100 * share, colour(DIM));
    for (long i = 0; i < BAR_WIDTH; i++)
        putchar(i < length ? '#' : '.');
    fputs(colour(PLAIN), stdout);
}

/* Each of these returns the rows that it has used. */
static int print_rails(const struct picture *picture)
{
    struct rail_load loads[RAIL_LOADS_MAX];
    size_t count = measure_rails(picture, loads);
    if (count == 0)
        return 0;
    print_heading("\n%-15s %10s %10s %-15s  %s", "RAIL", "SENT", "RECEIVED", "LOAD", "HEALTH");
    for (const struct rail_load *rail = loads; rail < loads + count; rail++) {
        printf("%s %10s %10s", padded(rail->name, 15).text, human_rate(rail->sent).text,
               human_rate(rail->received).text);
        if (rail->load >= 0)
            print_share(rail->load);
        else
            printf(" %-15s", "   -");
        if (rail->failed_on)
            printf("  %sfailed on %s%s\n", colour(RED), clipped(rail->failed_on, 14).text,
                   colour(PLAIN));
        else
            puts("  up");
    }
    return (int)count + 2;
}

/* ---- Ranks ---- */

static bool is_troubled(const struct rank *rank)
{
    return rank->condition >= RANK_STOPPED || rank->is_deadlocked;
}

/* Lower for a rank that the others are likelier to be waiting for. */
static double ease_of(const struct rank *rank)
{
    return is_troubled(rank) ? -1 : rank->waiting;
}

/* A cell stands for several ranks, by the one that waits least. */
static int print_map(const struct picture *picture)
{
    int each = (int)max_u64(divide_up((size_t)picture->size, MAP_WIDTH * MAP_ROWS_MAX), 1);
    print_heading("\nTenths of the time spent waiting; each digit is the least of %d, ! is trouble",
                  each);
    for (int first = 0; first < picture->size; first += each) {
        double least = 1;
        for (int rank = first; rank < first + each && rank < picture->size; rank++)
            least = fmin(least, ease_of(&picture->ranks[rank]));
        bool has_straggler = picture->straggler >= first && picture->straggler < first + each;
        if (first / each % MAP_WIDTH == 0)
            printf("%7d  ", first);
        printf("%s%c%s",
               colour(least < 0       ? RED
                      : has_straggler ? YELLOW
                                      : DIM),
               least < 0 ? '!' : '0' + (int)fmin(least * 10, 9), colour(PLAIN));
        if (first / each % MAP_WIDTH == MAP_WIDTH - 1 || first + each >= picture->size)
            putchar('\n');
    }
    return (int)divide_up((size_t)picture->size, (size_t)each * MAP_WIDTH) + 2;
}

static struct phrase brief_state(const struct rank *rank)
{
    if (!rank->status || !rank->is_still)
        return phrase_format("%s", condition_name(rank->condition));
    const char *call = *rank->status->call ? rank->status->call : condition_name(rank->condition);
    return phrase_format("%s %s", call, human_time((double)rank_waited_for(rank)).text);
}

static void print_rank(const struct picture *picture, int number, int columns)
{
    const struct rank *rank = &picture->ranks[number];
    bool is_straggler = number == picture->straggler;
    const char *tint = colour(is_troubled(rank) ? RED : is_straggler ? YELLOW : PLAIN);
    printf("%s%c%5d%s %s", tint, is_straggler ? '*' : ' ', number, colour(PLAIN),
           clipped(rank->status ? rank->status->host : "?", HOST_WIDTH).text);
    if (rank->status) {
        print_share(rank->waiting);
        printf(" %8s %10s", human_count(rank->operation_rate).text,
               human_rate(rank->byte_rate).text);
    } else {
        printf("%36s", "");
    }
    struct printable state =
        clipped(brief_state(rank).text, (int)max_u64(columns, 80) - FIXED_COLUMNS);
    for (size_t end = strlen(state.text); end > 0 && state.text[end - 1] == ' ';)
        state.text[--end] = '\0';
    printf("  %s%s%s\n", tint, state.text, colour(PLAIN));
}

static int by_ease(const void *left, const void *right, void *context)
{
    const struct rank *ranks = context;
    int a = *(const int *)left, b = *(const int *)right;
    double difference = ease_of(&ranks[a]) - ease_of(&ranks[b]);
    return difference != 0 ? (difference > 0) - (difference < 0) : a - b;
}

static void print_ranks(const struct picture *picture, int columns, int rows)
{
    int *order = allocate_or_die((size_t)picture->size, sizeof *order);
    bool has_room = rows >= picture->size;
    int shown = has_room ? picture->size : rows > 1 ? rows - 1 : 1;
    for (int rank = 0; rank < picture->size; rank++)
        order[rank] = rank;
    if (!has_room)
        qsort_r(order, (size_t)picture->size, sizeof *order, by_ease, picture->ranks);
    print_heading("\n%6s %-*s %-15s %8s %10s  %s", equal(picture->any->noun, "PE") ? "PE" : "RANK",
                  HOST_WIDTH, "HOST", "WAITING", "MSG/S", "SENT", "STATE");
    for (int i = 0; i < shown; i++)
        print_rank(picture, order[i], columns);
    if (!has_room)
        printf("%s%6s and %d more, which wait longer%s\n", colour(DIM), "", picture->size - shown,
               colour(PLAIN));
    free(order);
}

/* ---- The frame ---- */

static int print_title(const struct picture *picture)
{
    const struct status *any = picture->any;
    double operations = 0, bytes = 0;
    int counts[CONDITION_COUNT] = {0};
    for (const struct rank *rank = picture->ranks; rank < picture->ranks + picture->size; rank++) {
        operations += rank->operation_rate;
        bytes += rank->byte_rate;
        counts[rank->condition]++;
    }
    print_heading("%s, %s messages/s, %s", phrase_job(picture).text, human_count(operations).text,
                  human_rate(bytes).text);
    const char *lead = "";
    for (enum condition condition = 0; condition < CONDITION_COUNT; condition++) {
        if (counts[condition] > 0) {
            printf("%s%d %s", lead, counts[condition], condition_name(condition));
            lead = ", ";
        }
    }
    if (picture->deadlocked > 0)
        printf("; %sdeadlock: see weft why%s", colour(RED), colour(PLAIN));
    else if (picture->straggler >= 0)
        printf("; %s* likely straggler: %s%s", colour(YELLOW),
               phrase_rank(any, picture->straggler).text, colour(PLAIN));
    putchar('\n');
    return 2;
}

void print_frame(const struct picture *picture, int columns, int rows)
{
    enum { TABLE_HEADING = 2, CURSOR = 1 };
    int used = print_title(picture) + TABLE_HEADING + CURSOR;
    used += print_rails(picture);
    if (rows > 0 && used + picture->size > rows)
        used += print_map(picture);
    print_ranks(picture, columns, rows > 0 ? rows - used : picture->size);
}
