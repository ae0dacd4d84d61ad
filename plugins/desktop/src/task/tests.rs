use roundpen_sdk::{json, serde_json};

use super::*;

fn read(mut task: Value) -> Read<Task> {
    task["file"] = "save.yaml".into();
    Task::of_row(&serde_json::from_str(&task.to_string()).unwrap())
}

fn check() -> Value {
    json!({"check": "file", "path": "a"})
}

#[test]
fn the_files_stem_is_the_default_id_and_instruction() {
    let task = read(json!({"evaluate": [check()]})).unwrap();
    assert_eq!((&*task.id, &*task.instruction), ("save", "save"));
}

#[test]
fn a_download_keeps_its_address_in_both_spellings() {
    let native = json!({"type": "download", "parameters": {"files": [{"url": "u", "path": "p"}]}});
    let setup = json!([{"download": {"url": "u", "dest": "p"}}, native]);
    let Screen::Live(plan) = read(json!({"setup": setup, "evaluate": check()})).unwrap().screen
    else {
        panic!("it is not live")
    };
    assert_eq!(plan.request["config"], json!([native, native]));
}

#[test]
fn a_task_that_would_be_graded_wrongly_is_refused_at_its_place() {
    let command =
        |mode: &str| json!({"check": "command", "run": "a", "expect": "(", "match": mode});
    for (task, said) in [
        (json!({"name": "a"}), "nothing can grade"),
        (json!({"evaluate": check(), "set_up": ["a"]}), "did you mean `setup`"),
        (
            json!({"evaluate": [check(), {"check": "smell"}]}),
            "`evaluate`, entry 2: the check `smell`",
        ),
        (
            json!({"milestones": [{"check": "file", "path": "a", "contain": "b"}]}),
            "`contain` is unknown",
        ),
        (json!({"evaluate": command("regex")}), "not a regular expression"),
        (json!({"evaluate": command("roughly")}), "`match` is `roughly`"),
        (json!({"evaluate": check(), "combine": "xor"}), "`combine` is `xor`"),
        (json!({"evaluate": check(), "max_steps": 0}), "`max_steps` is `0`"),
        (json!({"evaluate": check(), "setup": [{"reboot": 1}]}), "the set-up step `reboot`"),
        (json!({"evaluator": {"func": "infeasible"}}), "FAIL action"),
    ] {
        let why = read(task).err().unwrap();
        assert!(why.contains(said), "{why}");
    }
}
