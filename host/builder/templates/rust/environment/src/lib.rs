use roundpen_sdk::{
    Context, Environment, NoSettings, Reply, Result, Split, Tasks, Transition, Turn,
};

struct Guess {
    secret: u64,
}

impl Tasks for Guess {
    type Settings = NoSettings;
    type Task = u64;

    // With so few tasks, none is held out.
    fn count(_: &NoSettings, split: Split) -> Result<Option<u64>> {
        Ok(Some(if split == Split::Train { 9 } else { 0 }))
    }

    fn get(_: &NoSettings, _: Split, index: u64) -> Result<u64> {
        Ok(index + 1)
    }
}

impl Environment for Guess {
    type Settings = NoSettings;
    type Task = u64;
    const STEP_REWARDS: bool = true;
    const MIN_STEP_REWARD: Option<f64> = Some(-0.1);

    fn reset(_: NoSettings, context: Context<u64>) -> Result<(Self, Turn)> {
        Ok((
            Self { secret: context.task },
            Turn::user("Guess my number from 1 to 9. Reply with one digit."),
        ))
    }

    fn step(&mut self, reply: Reply) -> Result<Transition> {
        let hint = match reply.answer().chars().find_map(|c| c.to_digit(10)).map(u64::from) {
            Some(guess) if guess == self.secret => return Ok(Transition::done().with_reward(1.0)),
            Some(guess) if guess < self.secret => "Higher.",
            Some(_) => "Lower.",
            None => "Reply with one digit.",
        };
        Ok(Transition::next(Turn::user(hint)).with_reward(-0.1))
    }
}

roundpen_sdk::export!(environment: Guess, tasks: Guess);

#[test]
fn hints_lead_to_the_number() {
    let (mut game, _) = Guess::reset(NoSettings {}, Context::new(7)).unwrap();
    assert_eq!(game.step(Reply::new("5")).unwrap().next, Turn::user("Higher."));
    assert_eq!(game.step(Reply::new("It is 7.")).unwrap(), Transition::done().with_reward(1.0));
}
