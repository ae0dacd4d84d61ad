//! The least that an environment can do: it repeats each reply, and pays its length.

use roundpen_sdk::{
    Context, Environment, NoSettings, Reply, Result, Split, Tasks, Transition, Turn,
};

const TURNS: u32 = 10;

struct Echo {
    replies: u32,
}

impl Tasks for Echo {
    type Settings = NoSettings;
    type Task = u64;

    fn count(_: &NoSettings, split: Split) -> Result<Option<u64>> {
        Ok(Some((split == Split::Train).into()))
    }

    fn get(_: &NoSettings, _: Split, index: u64) -> Result<u64> {
        Ok(index)
    }
}

impl Environment for Echo {
    type Settings = NoSettings;
    type Task = u64;
    const STEP_REWARDS: bool = true;

    fn reset(_: NoSettings, _: Context<u64>) -> Result<(Self, Turn)> {
        Ok((Self { replies: 0 }, Turn::user("Go.")))
    }

    fn step(&mut self, reply: Reply) -> Result<Transition> {
        self.replies += 1;
        let mut transition = Transition::next(Turn::user(reply.text()));
        transition.done = self.replies == TURNS;
        Ok(transition.with_reward(reply.text().len() as f64))
    }
}

roundpen_sdk::export!(environment: Echo, tasks: Echo);
