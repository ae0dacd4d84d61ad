//! Programs that read standard input. Each case gets a fresh instance, and the expected output
//! never leaves this plugin.

use roundpen_sdk::Result;
use roundpen_sdk::code::{self, Options, Output, Report};

use crate::judge::failure;

/// After this many cases have hit a limit, the rest count as failed without being run.
const MAX_LIMITS: usize = 4;
const SHOWN_CHARS: usize = 500;

/// One run of a program.
pub struct Case {
    /// What it reads.
    pub input: String,
    /// What it must print.
    pub output: String,
}

pub fn check(source: &str, cases: &[Case], tolerance: f64, options: &Options) -> Result<Report> {
    let count = options.public.map_or(cases.len(), |public| (public as usize).min(cases.len() - 1));
    let (mut report, mut limits) = (Report::default(), 0);
    report.verdicts = vec![false; count];
    for (index, case) in cases[..count].iter().enumerate() {
        let mut ran = code::run(source, case.input.as_bytes(), options)?;
        report.fuel += ran.fuel;
        let Some(error) = fault_in(&ran, case, tolerance) else {
            report.verdicts[index] = true;
            continue;
        };
        report.failure.get_or_insert_with(|| {
            failure(index, Some(format!("with the input\n{}", start(&case.input))), error)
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

fn fault_in(ran: &Output, case: &Case, tolerance: f64) -> Option<String> {
    if let Some(limit) = &ran.limit {
        return Some(format!("the program met the limit on {limit}"));
    }
    if ran.exit_code != 0 {
        let last = String::from_utf8_lossy(
            &ran.stderr[ran.stderr.len().saturating_sub(4 * SHOWN_CHARS)..],
        );
        return Some(format!(
            "the program exited with status {}\n{}",
            ran.exit_code,
            last.trim_end()
        ));
    }
    let is_right = str::from_utf8(&ran.stdout)
        .is_ok_and(|printed| same_output(printed, &case.output, tolerance));
    let printed = || String::from_utf8_lossy(&ran.stdout[..ran.stdout.len().min(8 * SHOWN_CHARS)]);
    (!is_right).then(|| {
        format!("expected\n{}\nbut it printed\n{}", start(&case.output), start(&printed()))
    })
}

/// Space at the end of a line or of the output does not count.
fn same_output(printed: &str, expected: &str, tolerance: f64) -> bool {
    let same_word =
        |given: &str, wanted: &str| given == wanted || is_close(given, wanted, tolerance);
    let same_line = |given: &str, wanted: &str| {
        given.trim_end() == wanted.trim_end()
            || (tolerance > 0.0
                && all_pairs(given.split_whitespace(), wanted.split_whitespace(), same_word))
    };
    all_pairs(printed.trim_end().lines(), expected.trim_end().lines(), same_line)
}

/// Only an expected number with a fraction or an exponent has a tolerance: 1000001 is not 1000000.
fn is_close(given: &str, wanted: &str, tolerance: f64) -> bool {
    match (given.parse::<f64>(), wanted.parse::<f64>()) {
        (Ok(given), Ok(number)) if wanted.contains(['.', 'e', 'E']) && number.is_finite() => {
            (given - number).abs() <= tolerance * number.abs().max(1.0)
        }
        _ => false,
    }
}

fn all_pairs<'a>(
    mut a: impl Iterator<Item = &'a str>,
    mut b: impl Iterator<Item = &'a str>,
    same: impl Fn(&str, &str) -> bool,
) -> bool {
    b.all(|wanted| a.next().is_some_and(|given| same(given, wanted))) && a.next().is_none()
}

fn start(text: &str) -> String {
    let text = text.trim_end();
    text.char_indices().nth(SHOWN_CHARS).map_or(text.into(), |(at, _)| format!("{}…", &text[..at]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_trailing_space_is_forgiven() {
        assert!(same_output("1 2 \r\n3\n\n", "1 2\n3", 0.0));
        for printed in ["1 2", "1 2\n3\n4", "1  2\n3", " 1 2\n3", "1 2 3", "", "1 2\n3.0"] {
            assert!(!same_output(printed, "1 2\n3", 0.0), "{printed:?}");
        }
    }

    #[test]
    fn the_tolerance_is_for_floats_alone() {
        assert!(same_output("0.3333334 2 x", "0.333333333 2.0 x", 1e-6));
        for (printed, expected) in [
            ("0.3334", "0.3333"),
            ("nan", "0.5"),
            ("inf", "0.5"),
            ("10000001", "10000000"),
            ("0.5", "0.5 0.5"),
        ] {
            assert!(!same_output(printed, expected, 1e-6), "{printed:?}");
        }
    }
}
