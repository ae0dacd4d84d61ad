//! The table beside this file.

use roundpen_qa_score::{Choice, Reply, choose, chosen};

fn lettered(texts: &str) -> Vec<Choice> {
    let choice = |(label, text): (char, &str)| Choice { label: label.into(), text: text.into() };
    ('A'..).zip(texts.split(" ¦ ")).map(choice).collect()
}

#[test]
fn options_are_found_as_the_table_says() {
    let (mut choices, mut wrong) = (Vec::new(), Vec::new());
    for line in include_str!("choices.txt").lines() {
        let Some((wanted, rest)) = line.split_once(": ").filter(|_| !line.starts_with("//")) else {
            continue;
        };
        if wanted == "options" {
            choices = lettered(rest);
            continue;
        }
        for reply in rest.split(" ¦ ") {
            let found = chosen(&reply.replace('⏎', "\n"), &choices);
            let found = found.map_or("none", |at| &choices[at].label);
            if found != wanted {
                wrong.push(format!("{found} for {reply}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_statement_that_the_budget_may_have_cut_is_none() {
    let cut = |text| choose(&Reply { cut_off: true, ..Reply::new(text) }, &lettered("Iron ¦ Neon"));
    for text in ["The answer is B", "<answer>B", r"Answer: B. \boxed{A", "B"] {
        assert_eq!(cut(text), None, "{text}");
    }
    for text in ["Answer: B\nIt is", r"\boxed{B}, as", "<answer>B</answer> <answer>"] {
        assert_eq!(cut(text), Some(1), "{text}");
    }
}
