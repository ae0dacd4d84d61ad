use roundpen_sdk::{
    Context, Environment, Grade, NoSettings, Reply, Result, Reward, Rollout, Split, Tasks,
    Transition, Turn, Value, json,
};

const WORDS: &str =
    "apple bread cheese fish honey jam lemon milk onion pear rice salt soup sugar tea wine";
const RULES: &str = "Reply with the whole shopping list so far, and nothing else.";

#[derive(serde::Deserialize, serde::Serialize)]
struct ShoppingList {
    items: Vec<String>,
}

struct Market {
    items: Vec<String>,
    recalled: usize,
}

impl Tasks for Market {
    type Settings = NoSettings;
    type Task = ShoppingList;

    fn count(_: &NoSettings, split: Split) -> Result<Option<u64>> {
        Ok(Some(if split == Split::Train { 3996 } else { 100 }))
    }

    fn get(_: &NoSettings, split: Split, index: u64) -> Result<ShoppingList> {
        let n = (index as usize + if split == Split::Train { 100 } else { 0 }) * 1597 % 4096;
        let words: Vec<_> = WORDS.split(' ').collect();
        Ok(ShoppingList { items: [n % 16, n / 16 % 16, n / 256].map(|at| words[at].into()).into() })
    }
}

impl Environment for Market {
    type Settings = NoSettings;
    type Task = ShoppingList;

    fn reset(_: NoSettings, context: Context<ShoppingList>) -> Result<(Self, Turn)> {
        let items = context.task.items;
        let turn = Turn::user(format!("{RULES}\nAdd: {}", items[0]));
        Ok((Self { items, recalled: 0 }, turn))
    }

    fn step(&mut self, reply: Reply) -> Result<Transition> {
        let text = reply.text().to_ascii_lowercase();
        let said = text.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty());
        if !said.eq(&self.items[..=self.recalled]) {
            return Ok(Transition::done());
        }
        self.recalled += 1;
        Ok(match self.items.get(self.recalled) {
            Some(item) => Transition::next(Turn::user(format!("Add: {item}"))),
            None => Transition::done(),
        })
    }

    fn close(self, _reason: &str) -> Result<Value> {
        Ok(json!({"recalled": self.recalled}))
    }
}

impl Reward for Market {
    type Settings = NoSettings;
    type Task = ShoppingList;

    fn score(_: &NoSettings, rollout: &Rollout<ShoppingList>) -> Result<Grade> {
        let recalled = rollout.state["recalled"].as_f64().unwrap_or_default();
        let share = recalled / rollout.task().items.len() as f64;
        Ok(Grade::new(share).with_metric("correct", share == 1.0))
    }
}

roundpen_sdk::export!(environment: Market, tasks: Market, reward: Market);

#[test]
fn a_forgotten_item_ends_the_game() {
    let list = ShoppingList { items: vec!["tea".into(), "jam".into(), "rice".into()] };
    let (mut game, _) = Market::reset(NoSettings {}, Context::new(list)).unwrap();
    assert_eq!(game.step(Reply::new("Tea.")).unwrap().next, Turn::user("Add: jam"));
    assert!(game.step(Reply::new("jam")).unwrap().done);
    assert_eq!(game.close("done").unwrap(), json!({"recalled": 1}));
}
