//! Where the public data sets keep their tests. A column's shape says what kind they are.

mod shape;

use roundpen_row::{Cell, Row};
use roundpen_sdk::code::Tests;
use roundpen_sdk::{Fault, Result};

use crate::json::Json;
use crate::reference;
use crate::task::Case;

/// Columns whose tests all count, in order, and what else their data set's own judge does.
struct Layout {
    columns: &'static [&'static str],
    finish: fn(&Row, &mut Found) -> Result<()>,
}

const fn plain(columns: &'static [&'static str]) -> Layout {
    Layout { columns, finish: |_, _| Ok(()) }
}

/// The first that has tests is the row's.
const LAYOUTS: [Layout; 9] = [
    Layout { columns: &["base_input", "plus_input"], finish: evalplus },
    // LiveCodeBench
    plain(&["public_test_cases", "private_test_cases"]),
    // open-r1/codeforces
    Layout { columns: &["official_tests"], finish: compare_by_words },
    // code_contests
    Layout {
        columns: &["public_tests", "private_tests", "generated_tests"],
        finish: compare_by_words,
    },
    // APPS, TACO
    plain(&["input_output"]),
    // HumanEval, MBPP, KodCode, LeetCodeDataset, DeepCoder
    plain(&["test_list", "test"]),
    // AceCode
    plain(&["test_cases"]),
    // open-r1/verifiable-coding-problems
    plain(&["verification_info"]),
    // verl: Eurus, Skywork
    plain(&["ground_truth"]),
];
/// Other names of the column `test`.
const TEST: [&str; 3] = ["test", "tests", "test_code"];
const OTHER_LANGUAGES: &str = "c c# c++ cpp cs csharp go golang java javascript js kotlin lua php \
    rb rs ruby rust scala swift typescript";

/// The tests that have been found in a row.
#[derive(Default)]
pub struct Found {
    pub tests: Tests,
    pub cases: Vec<Case>,
    /// The cases say that they are calls.
    are_calls: bool,
    /// Output is compared without regard to white space.
    pub by_words: bool,
    /// What its data set's own judge allows a case.
    pub seconds: Option<f64>,
}

impl Found {
    pub fn is_program(&self) -> bool {
        !self.cases.is_empty() && self.tests.entry_point.is_none()
    }

    fn is_empty(&self) -> bool {
        self.cases.is_empty() && self.tests.cases.is_empty() && self.tests.script.is_empty()
    }
}

/// It stops at the end of a column once it has `count` cases.
pub fn read(row: &Row, count: usize) -> Result<Found> {
    check_language(&text(row, &["language"]))?;
    for layout in &LAYOUTS {
        let mut found = Found::default();
        for name in layout.columns {
            if found.cases.len() < count.max(1) {
                add_column(row, name, &mut found)?;
            }
        }
        if !found.is_empty() {
            (layout.finish)(row, &mut found)?;
            add_context(row, &mut found)?;
            return Ok(found);
        }
    }
    Err(Fault::Task("the row has no tests; give it `test`, `test_list` or `input_output`".into()))
}

fn add_column(row: &Row, name: &str, found: &mut Found) -> Result<()> {
    let in_verl_row;
    let column = match name {
        "test" => row.first(&TEST),
        "ground_truth" if row.get(name).is_none() => {
            in_verl_row = row.gold(&[]);
            in_verl_row.as_ref().map(|(name, cell)| (*name, cell))
        }
        _ => row.first(&[name]),
    };
    let Some((written, cell)) = column else { return Ok(()) };
    let json = Json::of(cell);
    let added = match name {
        "base_input" | "plus_input" => {
            let inputs = json.items().into_iter().flatten();
            found.cases.extend(inputs.map(|input| Case { input, output: None }));
            Ok(())
        }
        // LeetCodeDataset's is a log of running its `test`.
        "input_output" if json.raw().starts_with('[') && row.first(&TEST).is_some() => Ok(()),
        // open-r1's is a count.
        "generated_tests" if json.raw().starts_with(|c: char| c.is_ascii_digit()) => Ok(()),
        "private_test_cases" => shape::add_packed(json, found),
        "test" | "test_cases" => shape::add_code_or_data(json, found),
        // A row of another kind of task has its answer here.
        "ground_truth" if !json.raw().contains('{') => Ok(()),
        _ => shape::add_data(&json, found),
    };
    added.map_err(|why| Fault::Task(format!("`{written}` {why}")))
}

/// Adds what other columns say about the tests.
fn add_context(row: &Row, found: &mut Found) -> Result<()> {
    let tests = &mut found.tests;
    if !found.cases.is_empty() {
        let named = || Json::of(row.get("metadata")?).fields()?.text(&["func_name"]);
        let given = || entry_point(row).filter(|_| found.are_calls);
        tests.entry_point = tests.entry_point.take().or_else(named).or_else(given);
        if found.are_calls && tests.entry_point.is_none() {
            return Err(Fault::Task(
                "the tests are calls, but name no function; give the row `metadata.func_name`"
                    .into(),
            ));
        }
        return Ok(());
    }
    tests.entry_point = tests.entry_point.take().or_else(|| entry_point(row));
    let imports = row.first(&["test_imports"]).and_then(|(_, cell)| cell.items());
    let mut script: Vec<_> = imports.iter().flatten().map(Cell::text).collect();
    script.extend([text(row, &["test_setup_code"]), std::mem::take(&mut tests.script)]);
    tests.script = script.join("\n").trim_start_matches('\n').into();
    if tests.prelude.is_empty() {
        tests.prelude = starting_code(row);
    }
    if tests.entry_point.is_none() {
        tests.reference = reference::solutions(row, Some(tests)).next().unwrap_or_default();
    }
    Ok(())
}

fn evalplus(row: &Row, found: &mut Found) -> Result<()> {
    /// What it allows floats where a row has no `atol`.
    const TOLERANCE: f64 = 1e-6;

    let tests = &mut found.tests;
    (tests.entry_point, tests.prelude) = (entry_point(row), starting_code(row));
    tests.reference = reference::solutions(row, Some(tests)).next().unwrap_or_default();
    if tests.entry_point.is_none() || tests.reference.is_empty() {
        return Err(Fault::Task(
            "a row with `base_input` needs `entry_point` and `canonical_solution`".into(),
        ));
    }
    let atol = row.get("atol").and_then(|cell| cell.text().parse().ok());
    tests.tolerance =
        atol.filter(|atol| (f64::MIN_POSITIVE..1.0).contains(atol)).unwrap_or(TOLERANCE);
    Ok(())
}

fn compare_by_words(_: &Row, found: &mut Found) -> Result<()> {
    found.by_words = true;
    Ok(())
}

fn check_language(language: &str) -> Result<()> {
    if OTHER_LANGUAGES.split(' ').any(|other| other.eq_ignore_ascii_case(language.trim())) {
        return Err(Fault::Task(format!(
            "the task is in `{language}`, and only Python is judged; select other rows"
        )));
    }
    Ok(())
}

fn entry_point(row: &Row) -> Option<String> {
    Some(text(row, &["entry_point"]).trim().to_owned()).filter(|name| !name.is_empty())
}

/// The code that a solution continues. It may turn out to be prose.
pub fn starting_code(row: &Row) -> String {
    text(row, &["complete_prompt", "prompt"])
}

/// The first of these columns that holds a text.
pub fn text(row: &Row, names: &[&str]) -> String {
    let filled = |name: &&str| row.first(&[name])?.1.string();
    names.iter().find_map(filled).unwrap_or_default().replace("\r\n", "\n")
}

pub fn flag(row: &Row, name: &str) -> Result<Option<bool>> {
    let read = |(_, cell): (_, &Cell)| {
        let written = cell.text().trim().to_lowercase();
        written.parse().map_err(|_| Fault::Task(format!("`{name}` must be true or false")))
    };
    row.first(&[name]).map(read).transpose()
}
