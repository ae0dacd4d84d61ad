//! The tables beside this file.

use roundpen_math_check::{Answer, Gold, Reply, Unreadable, Verdict};

fn is_right(gold: &str, reply: &Reply) -> bool {
    let gold = Gold::read(gold).unwrap_or_else(|why| panic!("{gold} {why}"));
    Answer::find(reply).is_some_and(|answer| gold.check(&answer) == Verdict::Equal)
}

fn misjudged(table: &str, write: fn(&str) -> String) -> Vec<String> {
    let mut wrong = Vec::new();
    for line in table.lines().filter(|line| !line.is_empty() && !line.starts_with("//")) {
        let line = line.replace('⏎', "\n");
        let sign = if line.contains(" !~ ") { " !~ " } else { " ~ " };
        let (gold, answers) = line.split_once(sign).unwrap();
        for answer in answers.split(" ¦ ") {
            if is_right(gold, &Reply::new(&write(answer))) != (sign == " ~ ") {
                wrong.push(format!("{gold}{sign}{answer}"));
            }
        }
    }
    wrong
}

#[test]
fn values_are_compared_as_the_table_says() {
    assert_eq!(
        misjudged(include_str!("values.txt"), |answer| format!(r"\boxed{{{answer}}}")),
        [""; 0]
    );
}

#[test]
fn answers_are_found_as_the_table_says() {
    assert_eq!(misjudged(include_str!("replies.txt"), str::to_owned), [""; 0]);
}

#[test]
fn ordinary_endings_are_judged_as_the_table_says() {
    assert_eq!(misjudged(include_str!("endings.txt"), str::to_owned), [""; 0]);
}

#[test]
fn what_was_to_be_worked_out_is_no_answer() {
    let table = [
        (r"Compute $123 \cdot 456$.", "56088", r"123 \times 456", false),
        ("What is 123 * 456?", "56088", r"1 \cdot 456 \cdot 123", false),
        ("Evaluate:\n\\[ 5! \\]", "120", "5!", false),
        (r"Simplify $\frac{6}{8}$.", r"\frac34", r"\dfrac68", false),
        ("Factor $x^2 - 1$.", "(x-1)(x+1)", "x^{2}-1", false),
        (r"Compute $123 \cdot 456$.", "56088", r"123 \cdot 456 = 56088", true),
        (r"Compute $2^{10} \cdot 2^5$.", "32768", "2^{15}", true),
        (r"What is $\frac12 + 1$?", "1.5", r"1\frac12", true),
        (r"What is $\frac12$ of 1?", "0.5", r"\frac12", true),
        (r"A coin has a chance of $\frac12$. And tails?", "0.5", r"\frac12", true),
        ("Factor $x^2 - 1$.", "(x-1)(x+1)", "(x+1)(x-1)", true),
        ("In how many orders can 5 people stand?", "120", "5!", true),
    ];
    for (question, gold, answer, right) in table {
        let text = format!(r"\boxed{{{answer}}}");
        assert_eq!(is_right(gold, &Reply { question, ..Reply::new(&text) }), right, "{answer}");
    }
}

#[test]
fn what_the_budget_cut_off_is_no_answer() {
    let cut = |text| is_right("18", &Reply { cut_off: true, ..Reply::new(text) });
    assert!(!cut("#### 18") && !cut("So far there are 18") && !cut("<answer>18"));
    assert!(cut("#### 18\nNext") && cut(r"\boxed{18}, and so"));
}

#[test]
fn an_equation_gives_the_value_of_what_was_asked_for() {
    let asked = |question| is_right("26", &Reply { question, ..Reply::new(r"\boxed{a + b = 26}") });
    assert!(asked("If $a = 4$ and $b = 22$, what is $a+b$?"));
    assert!(!asked("If $a+b$ is even, find $ab$.") && !asked("Solve $a + b = 26$.") && !asked(""));
}

#[test]
fn the_question_may_ask_for_a_base_or_for_millions() {
    let asked = |question, text| is_right("101", &Reply { question, ..Reply::new(text) });
    assert!(
        asked("Write 5 in base $2$.", r"\boxed{101_2}") && asked("In binary?", r"\boxed{101}_2")
    );
    assert!(!asked("Write this base 2 number in base 10.", r"\boxed{101_2}"));
    assert!(asked("How many millions are left?", r"\boxed{101} million"));
    assert!(!asked("How many are left?", r"\boxed{101} million"));
}

#[test]
fn an_answer_past_a_limit_is_over_budget() {
    let gold = Gold::read("7").unwrap();
    let deep = format!("{}7{}", "(".repeat(100), ")".repeat(100));
    for answer in ["9^{9^{9^9}}", "(10^9)!", "7e99999", &deep, &format!("7{}", "+0".repeat(5000))] {
        assert_eq!(gold.check(&Answer::new(answer)), Verdict::OverBudget);
    }
    assert_eq!(gold.check(&Answer::new(&deep[50..deep.len() - 50])), Verdict::Equal);
}

#[test]
fn a_gold_answer_that_yields_nothing_is_unreadable() {
    let table = [
        ("", Unreadable::Empty),
        ("$ $", Unreadable::Empty),
        (r"So \boxed{}.", Unreadable::Empty),
        ("???", Unreadable::Empty),
        (r"\frac{1}{", Unreadable::Unbalanced),
        (r"\boxed{5", Unreadable::Unbalanced),
        (
            "The claim follows by induction, which is left to the reader as an easy exercise.",
            Unreadable::NoAnswer,
        ),
        (&"(".repeat(9000), Unreadable::TooLarge),
    ];
    for (gold, why) in table {
        assert_eq!(Gold::read(gold).err(), Some(why), "{gold:.40}");
    }
}
