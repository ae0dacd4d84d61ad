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

#[test]
fn a_sentence_or_a_placeholder_is_no_gold_answer_and_a_phrase_is() {
    let unreadable = r"Therefore, the two vectors of $T$ are linearly dependent. ¦ the set $R$ is linearly independent
        The ball peaks at 45 meters 3 seconds after the throw. ¦ The ball peaks at 45 meters after 3 seconds
        Tom has 18 apples. ¦ Tom buys 18 apples. ¦ n is divisible by 3 ¦ $T$ is dependent ¦ $T$ spans the plane
        \text{The limit does not exist} ¦ \boxed{\text{The set } T \text{ is a basis}} ¦ Yes, $f$ is continuous at $0$.
        No, it is not. ¦ There are 3 solutions ¦ 3 is the only solution ¦ It rises for 3 seconds. Then it falls for 4.
        The answer is that $T$ is linearly dependent. ¦ For all $n$, the number $n^2+n$ is even.
        the ball peaks at 45 meters ¦ The maximum is at x = 2. The minimum is at x = 0.
        If $n$ is odd, then $n^2$ is odd. ¦ 所以函数在区间上单调递增,最大值为3。
        proof ¦ Proof. ¦ \text{proof} ¦ $\boxed{\text{Proof}}$ ¦ notfound ¦ Not found ¦ not_found ¦ See solution ¦ Q.E.D. ¦ 证明见解析";
    let readable = r"\text{even} ¦ Evelyn ¦ No solution ¦ No real solutions. ¦ None ¦ does not exist ¦ \text{Does not exist}
        Isosceles right triangle ¦ All multiples of 3. ¦ all odd primes above 3 ¦ The empty set. ¦ infinitely many
        Cannot be determined ¦ 100\text{ square units} ¦ 18 dollars per day. ¦ x \text{ square meters} ¦ Yes. ¦ Leonhard Euler
        $f(x)=ax$, where $a$ is positive ¦ n \text{ if } n \text{ is even} ¦ All $n$ that are prime ¦ The answer is 18.
        3 hours and 20 minutes ¦ Player 1 ¦ the first player ¦ 星期三 ¦ \sin x \cos x ¦ \text{(C) } 12";
    for (table, wanted) in [(unreadable, false), (readable, true)] {
        let golds = table.lines().flat_map(|line| line.split(" ¦ "));
        assert_eq!(
            Vec::from_iter(golds.filter(|gold| Gold::read(gold).is_ok() != wanted)),
            [""; 0]
        );
    }
}

#[test]
fn an_open_interval_is_told_from_a_point_by_the_question() {
    let asked = |question, text| is_right("(1,2)", &Reply { question, ..Reply::new(text) });
    for question in ["Find the range of $x$.", "Solve $x^2-3x+2<0$."] {
        assert!(asked(question, r"\boxed{1<x<2}") && !asked(question, r"\boxed{x^2-3x+2<0}"));
    }
    assert!(!asked("Find the point with $x>0$ where they meet.", r"\boxed{1<x<2}"));
}

#[test]
fn an_options_letter_and_its_value_are_one_answer() {
    let problems = [
        r"$\textbf{(A)}\ 36 \qquad \textbf{(B)}\ \frac{1}{2} \qquad \textbf{(C)}\ 42 \qquad \textbf{(D)}\ -4$",
        r"$\text{(A) }36\qquad\text{(B) }\frac12\qquad\text{(C) }42\qquad\text{(D) }{-4}$",
        r"$(\mathrm{A}) 36 \quad (\mathrm{B}) 0.5 \quad (\mathrm{C}) 42 \quad (\mathrm{D}) -4$",
        "\nA) $36$\nB) $1/2$\nC) $42$\nD) $-4$ Let's think step by step.",
        "\nA. 36\nB. 0.5\nC. 42\nD. -4\n\nGive the letter.",
        "A: 36, B: 0.5, C: 42, D: -4",
        r"(A) 36 cm (B) \(\frac{1}{2}\) cm (C) 42 cm (D) -4 cm",
        "（A）36 （B）0.5 （C）42 （D）-4",
    ];
    let mut wrong = Vec::new();
    for options in problems {
        let problem = format!("Let $P(A)$ be the chance at point A. Which is it? {options}");
        for (golds, right, others) in [
            (
                r"C ¦ 42 ¦ \text{(C)} ¦ \textbf{(C) } 42",
                r"C ¦ \text{(C)} ¦ 42 ¦ 42.0 ¦ \textbf{(C)}\ 42 ¦ \text{C. } 42 ¦ 42 \text{ (C)} ¦ \text{Option C} ¦ 42, C",
                r"B ¦ 36 ¦ 43 ¦ (B) 42 ¦ (C) 36 ¦ B, C ¦ \text{(C) or (D)} ¦ 42, 36 ¦ 42, B ¦ -C ¦ 2C ¦ C \text{ or } 36 ¦ (C) (D)",
            ),
            (r"B ¦ \frac12", r"B ¦ 0.5", "A ¦ 2"),
            ("D ¦ -4", "D ¦ -4", "4 ¦ E"),
        ] {
            for gold in golds.split(" ¦ ") {
                let read = Gold::read(gold).unwrap().with_options_of(&problem);
                for (answers, wanted) in [(right, true), (others, false)] {
                    let is_misjudged =
                        |it: &&str| (read.check(&Answer::new(it)) == Verdict::Equal) != wanted;
                    wrong.extend(
                        answers
                            .split(" ¦ ")
                            .filter(is_misjudged)
                            .map(|it| format!("{options}: {gold}, {it}")),
                    );
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    let is_right = |gold, problem, answer| {
        Gold::read(gold).unwrap().with_options_of(problem).check(&Answer::new(answer))
            == Verdict::Equal
    };
    assert!(
        is_right("c", "(a) 1 (b) 2 (c) 3", "3") && !is_right("3", "Find (a) 1 (b) 2 (c) 3", "(c)")
    );
    assert!(!is_right("B", "Which point? (A) B (B) C (C) A", "A"));
    assert!(
        !is_right("A", "(A) 5 cm (B) 5 m (C) 5 km", "5")
            && is_right("A", "(A) 5 cm (B) 5 m (C) 5 km", r"5\text{ cm}")
    );
    assert!(!is_right("A", "(A) $x$ is even (B) $x$ is odd", "x"));
}
