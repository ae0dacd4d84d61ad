use roundpen_sdk::{
    Context, Environment, Grade, Message, NoSettings, Reply, Result, Reward, Rollout, Split, Tasks,
    Transition, Turn, Value, json,
};

const WORDS: &str =
    "apple bread cheese fish honey jam lemon milk onion pear rice salt soup sugar tea wine";
/// A small model needs to see the game played, so two turns are played for it.
const OPENING: [(&str, &str); 2] =
    [("Repeat the whole shopping list. Add: oil", "oil"), ("Add: corn", "oil, corn")];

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
        let shown =
            OPENING.iter().flat_map(|&(ask, list)| [Message::user(ask), Message::assistant(list)]);
        let turn = Turn::new(shown.chain([Message::user(format!("Add: {}", items[0]))]));
        Ok((Self { items, recalled: 0 }, turn))
    }

    fn step(&mut self, reply: Reply) -> Result<Transition> {
        let text = reply.answer().to_ascii_lowercase();
        let said = text.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty());
        let wanted = ["oil", "corn"]
            .into_iter()
            .chain(self.items[..=self.recalled].iter().map(String::as_str));
        if !said.eq(wanted) {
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
    assert_eq!(game.step(Reply::new("Oil, corn, tea.")).unwrap().next, Turn::user("Add: jam"));
    assert!(game.step(Reply::new("jam")).unwrap().done);
    assert_eq!(game.close("done").unwrap(), json!({"recalled": 1}));
}
