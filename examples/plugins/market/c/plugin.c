// "I went to market": each turn adds an item, and the policy must repeat the whole list.

#include <ctype.h>
#include <roundpen.h>
#include <string.h>

// A small model needs to see the game played, so two turns are played for it.
static const char *const OPENING[] = {"Repeat the whole shopping list. Add: oil", "oil",
                                      "Add: corn", "oil, corn"};

static const char *const WORDS[] = {"apple", "bread", "cheese", "fish", "honey", "jam",
                                    "lemon", "milk",  "onion",  "pear", "rice",  "salt",
                                    "soup",  "sugar", "tea",    "wine"};

static const rp_json *items;
static size_t recalled;

static uint64_t count_tasks(const rp_json *settings, rp_split split) {
    return split == RP_TRAIN ? 3996 : 100;
}

static const rp_json *make_task(const rp_json *settings, rp_split split, uint64_t index) {
    uint64_t n = (index + (split == RP_TRAIN ? 100 : 0)) * 1597 % 4096;
    const char *first = WORDS[n % 16], *second = WORDS[n / 16 % 16], *third = WORDS[n / 256];
    const rp_json *list = rp_list_of(rp_string(first), rp_string(second), rp_string(third));
    return rp_object_of({"items", list});
}

// Of the whole list, with the two items of the opening.
static const char *item(size_t index) {
    return index == 0 ? "oil" : index == 1 ? "corn" : rp_as_string(rp_at(items, index - 2));
}

static rp_turn reset(const rp_context *context) {
    items = rp_get(context->task, "items");
    recalled = 0;
    rp_turn turn = {0};
    for (size_t at = 0; at < 5; at++) {
        const char *text = at < 4 ? OPENING[at] : rp_format("Add: %s", item(2));
        rp_add_message(&turn, (rp_message){.role = at % 2 ? "assistant" : "user", .text = text});
    }
    return turn;
}

// Whether the runs of ASCII letters in a text are the first `count` items.
static bool says_items(const char *text, size_t count) {
    for (size_t said = 0;; said++) {
        while (*text && !isalpha((unsigned char)*text)) text++;
        if (!*text || said == count) return !*text && said == count;
        const char *word = text;
        while (isalpha((unsigned char)*text)) text++;
        if (strcmp(rp_lower(rp_text(word, text - word)), item(said))) return false;
    }
}

static rp_transition step(const rp_reply *reply) {
    if (!says_items(reply->answer, recalled + 3) || ++recalled == rp_count(items)) {
        return (rp_transition){.done = true};
    }
    return (rp_transition){.next = rp_user(rp_format("Add: %s", item(recalled + 2)))};
}

static const rp_json *finish(const char *reason) {
    return rp_object_of({"recalled", rp_uint(recalled)});
}

static rp_grade score(const rp_rollout *rollout) {
    double got = rp_as_number(rp_get(rollout->state, "recalled"));
    double all = rp_count(rp_get(rollout->context.task, "items"));
    rp_grade grade = rp_correct(got == all);
    grade.value = got / all;
    return grade;
}

const rp_plugin plugin = {
    .name = "market",
    .description = "Repeat a shopping list that grows with each turn",
    .task = RP_FIELDS(
        {"items", RP_LIST, .schema = RP_JSON({"items" : {"type" : "string"}, "minItems" : 1})}),
    .count_tasks = count_tasks,
    .make_task = make_task,
    .reset = reset,
    .step = step,
    .close = finish,
    .score = score,
};
