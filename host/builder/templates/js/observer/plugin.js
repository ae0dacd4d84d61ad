import { definePlugin, log } from "roundpen-sdk";

// An observer is one instance that lasts for the whole run.
let episodes = 0;

export default definePlugin({
  description: "Counts episodes",

  observer: {
    afterEpisode() {
      episodes += 1;
    },
    afterStep({ step }) {
      log.info(`step ${step}: ${episodes} episodes so far`);
      log.metric("episodes", episodes);
    },
  },
});
