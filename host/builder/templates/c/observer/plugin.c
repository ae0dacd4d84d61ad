#include <roundpen.h>

// One instance sees the whole run.
static long episodes;

static void after_episode(const rp_json *settings, const rp_json *trace) {
    episodes++;
}

static void after_step(const rp_json *settings, const rp_json *data) {
    rp_log(RP_INFO, "step %s: %ld episodes so far", rp_show(rp_get(data, "step")), episodes);
    rp_log_metric((rp_metric){.name = "episodes", .number = episodes});
}

const rp_plugin plugin = {
    .description = "Counts episodes",
    .after_episode = after_episode,
    .after_step = after_step,
};
