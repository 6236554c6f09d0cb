/* The indexed queues against a scan of an array. */
#include "proto/match.h"
#include "unit.h"

enum { ITEMS = 12000, SOURCES = 3, TAG_BITS = 10, PHASE = 4000 };

/* With and without a source, these make three times as many shapes as there are indexes. */
static const uint64_t masks[] = {0,     1,     2,     3,    0x10,  0x30,
                                 0x100, 0x201, 0x0f0, 0x0f, 0x3f0, UINT64_MAX};
_Static_assert(2 * COUNT_OF(masks) > MATCH_INDEXES, "some shapes must go without an index");

struct model {
    bool holds_patterns;
    size_t mask_count;
    uint64_t random;
    struct match_queue queue;
    struct match_pattern items[ITEMS]; /* in order of arrival */
    bool queued[ITEMS];
    size_t count;
};

static struct match_pattern random_item(struct model *model, bool is_pattern)
{
    struct match_pattern item = {0};
    item.entry.tag = random_below(&model->random, 1 << TAG_BITS);
    item.entry.source = 1 + random_below(&model->random, SOURCES);
    if (is_pattern) {
        item.ignore = masks[random_below(&model->random, model->mask_count)];
        if (random_below(&model->random, 3) == 0)
            item.entry.source = MATCH_ANY_SOURCE;
    }
    return item;
}

static bool accepts(const struct match_pattern *pattern, const struct match_entry *message)
{
    return (pattern->entry.tag | pattern->ignore) == (message->tag | pattern->ignore) &&
           (pattern->entry.source == MATCH_ANY_SOURCE || pattern->entry.source == message->source);
}

static void add_item(struct model *model)
{
    struct match_pattern *item = &model->items[model->count];
    *item = random_item(model, model->holds_patterns);
    model->queued[model->count++] = true;
    if (model->holds_patterns)
        match_add_pattern(&model->queue, item);
    else
        match_add_message(&model->queue, &item->entry);
}

static void remove_item(struct model *model, size_t index)
{
    if (index < model->count && model->queued[index]) {
        if (model->holds_patterns)
            match_remove_pattern(&model->queue, &model->items[index]);
        else
            match_remove_message(&model->queue, &model->items[index].entry);
        model->queued[index] = false;
    }
}

/* The index of the oldest match, or the count. */
static size_t scan(const struct model *model, const struct match_pattern *probe)
{
    size_t i = 0;
    for (; i < model->count; i++) {
        const struct match_pattern *item = &model->items[i];
        if (model->queued[i] &&
            (model->holds_patterns ? accepts(item, &probe->entry) : accepts(probe, &item->entry)))
            break;
    }
    return i;
}

static size_t search(struct model *model)
{
    struct match_pattern probe = random_item(model, !model->holds_patterns);
    size_t index = scan(model, &probe);
    const void *expected = index < model->count ? &model->items[index] : NULL;
    if (model->holds_patterns)
        assert_ptr_equal(match_find_pattern(&model->queue, probe.entry.tag, probe.entry.source),
                         expected);
    else
        assert_ptr_equal(match_find_message(&model->queue, &probe), expected);
    return index;
}

static void take_step(struct model *model)
{
    uint64_t choice = random_below(&model->random, 10);
    if (choice < 6)
        add_item(model);
    else if (choice < 8)
        remove_item(model, search(model));
    else if (choice < 9)
        search(model);
    else
        remove_item(model, random_below(&model->random, model->count + 1));
}

/* The queue grows thousands deep and is emptied, a few times over. */
static void follow_model(bool holds_patterns, size_t mask_count)
{
    static struct model model;
    struct pool nodes;
    model = (struct model){
        .holds_patterns = holds_patterns, .mask_count = mask_count, .random = announce_seed()};
    match_pool_init(&nodes);
    match_init(&model.queue, &nodes);
    for (size_t end = PHASE; end <= ITEMS; end += PHASE) {
        while (model.count < end)
            take_step(&model);
        for (size_t i = 0; i < end; i++) {
            remove_item(&model, i * 7919 % end); /* a prime stride visits every item */
            if (i % 16 == 0)
                search(&model);
        }
        assert_true(list_empty(&model.queue.entries));
    }
    pool_destroy(&nodes);
}

static void patterns_of_few_shapes(void **state)
{
    (void)state;
    follow_model(true, 2);
}

static void patterns_of_many_shapes(void **state)
{
    (void)state;
    follow_model(true, COUNT_OF(masks));
}

static void messages_sought_by_few_shapes(void **state)
{
    (void)state;
    follow_model(false, 2);
}

static void messages_sought_by_many_shapes(void **state)
{
    (void)state;
    follow_model(false, COUNT_OF(masks));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_of_few_shapes),
        cmocka_unit_test(patterns_of_many_shapes),
        cmocka_unit_test(messages_sought_by_few_shapes),
        cmocka_unit_test(messages_sought_by_many_shapes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
