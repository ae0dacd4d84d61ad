//! Rows and their types.

use roundpen_sdk::Fault;

use super::*;
use crate::task::{Kind, Task};

fn read(row: Value) -> Result<Task> {
    Task::read(&context(&row).task, &Settings::default())
}

#[test]
fn the_source_gives_the_type() {
    let table = [
        (Kind::Math, "gsm8k math openai/GSM8K"),
        (Kind::Code, "humaneval mbpp mbppplus bigcodebench code_exercises"),
        (Kind::Qa, "hotpotqa squad_v2 qa"),
        (Kind::Reasoning, "puzzles aftermath"),
    ];
    for (kind, sources) in table {
        for source in sources.split(' ') {
            for row in [
                json!({"problem": "P?", "ground_truth": "1", "source": source}),
                json!({"Question": "P?", "Answer": 1, "Dataset": source}),
            ] {
                assert_eq!(read(row).unwrap().kind, kind, "{source}");
            }
        }
    }
}

#[test]
fn without_a_source_the_columns_give_the_type() {
    let table = [
        (Kind::Math, json!({"question": "P?", "answer": "Two and two.\n#### 4"})),
        (Kind::Qa, json!({"question": "P?", "answer": "1986", "type": "bridge"})),
        (Kind::Qa, json!({"question": "P?", "answer": "Paris"})),
        (Kind::Code, json!({"text": "Write f.", "test_list": ["assert f() == 1"]})),
        (Kind::MultipleChoice, json!({"question": "P?", "choices": ["x", "y"], "answer": "A"})),
    ];
    for (kind, row) in table {
        assert_eq!(read(row).unwrap().kind, kind);
    }
}

#[test]
fn multiple_choice_is_never_guessed_from_the_wording() {
    let mut row = json!({"source": "hotpotqa", "question": "Which vitamin? (A) retinol (B) thiamine", "answer": "A"});
    assert_eq!(read(row.clone()).unwrap().kind, Kind::Qa);
    row["type"] = "multiple_choice".into();
    assert_eq!(read(row).unwrap().kind, Kind::MultipleChoice);
}

#[test]
fn only_a_whole_truth_marks_a_row_as_unanswerable() {
    for source in ["squad_v2", "gsm8k"] {
        for truth in ["unanswerable", "No answer.", "UNKNOWN", "none", "n/a", ""] {
            let row = json!({"source": source, "problem": "P?", "ground_truth": truth});
            assert!(matches!(read(row), Err(Fault::Task(_))), "{source}: {truth}");
        }
    }
    for truth in ["The Unknown Soldier", "Nonesuch Records", "no"] {
        assert!(
            read(json!({"source": "squad_v2", "problem": "P?", "ground_truth": truth})).is_ok()
        );
    }
}

#[test]
fn the_executor_gets_the_passages_and_the_options() {
    let row =
        json!({"question": "Who?", "context": "Ann did.", "choices": ["Ann", "Bo"], "answer": "A"});
    assert_eq!(read(row).unwrap().problem, "Who?\n\nA. Ann\nB. Bo\n\nContext:\nAnn did.");
}
