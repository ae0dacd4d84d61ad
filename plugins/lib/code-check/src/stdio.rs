//! Programs that read standard input. Each case gets a fresh instance, and the expected output
//! never reaches it.

use roundpen_sdk::Result;
use roundpen_sdk::code::{self, Options, Output, Report};

use crate::checker;
use crate::compare::Comparison;
use crate::judge::{MAX_LIMITS, failure};
use crate::task::Case;

const SHOWN_CHARS: usize = 500;

pub fn check(
    source: &str,
    cases: &[Case],
    comparison: &Comparison,
    options: &Options,
) -> Result<Report> {
    let (mut report, mut limits) = (Report::default(), 0);
    report.verdicts = vec![false; cases.len()];
    for (index, case) in cases.iter().enumerate() {
        let input = case.input();
        let mut ran = code::run(source, input.as_bytes(), options)?;
        report.fuel += ran.fuel;
        let error = match crash(&ran) {
            Some(error) => Some(error),
            None => mismatch(&ran.stdout, case, comparison, options.seed)?,
        };
        let Some(error) = error else {
            report.verdicts[index] = true;
            continue;
        };
        report.failure.get_or_insert_with(|| {
            failure(index, Some(format!("with the input\n{}", start(&input))), error)
        });
        ran.missing_modules.retain(|name| !report.missing_modules.contains(name));
        report.missing_modules.append(&mut ran.missing_modules);
        limits += usize::from(ran.limit.is_some());
        report.limit = report.limit.or(ran.limit);
        if !options.each || limits == MAX_LIMITS {
            break;
        }
    }
    Ok(report)
}

fn crash(ran: &Output) -> Option<String> {
    if let Some(limit) = &ran.limit {
        return Some(format!("the program met the limit on {limit}"));
    }
    let last = &ran.stderr[ran.stderr.len().saturating_sub(4 * SHOWN_CHARS)..];
    (ran.exit_code != 0).then(|| {
        let last = String::from_utf8_lossy(last);
        format!("the program exited with status {}\n{}", ran.exit_code, last.trim_end())
    })
}

fn mismatch(
    stdout: &[u8],
    case: &Case,
    comparison: &Comparison,
    seed: u64,
) -> Result<Option<String>> {
    let expected = case.output();
    let is_right = match (str::from_utf8(stdout), &comparison.checker) {
        (Err(_), _) => false,
        (Ok(printed), _) if comparison.same(printed, &expected) => true,
        (Ok(_), None) => false,
        (Ok(printed), Some(checker)) => {
            checker::accepts(&checker::run(checker, case, printed, seed)?)
        }
    };
    let printed = || String::from_utf8_lossy(&stdout[..stdout.len().min(8 * SHOWN_CHARS)]);
    Ok((!is_right)
        .then(|| format!("expected\n{}\nbut it printed\n{}", start(&expected), start(&printed()))))
}

fn start(text: &str) -> String {
    let text = text.trim_end();
    text.char_indices().nth(SHOWN_CHARS).map_or(text.into(), |(at, _)| format!("{}…", &text[..at]))
}
