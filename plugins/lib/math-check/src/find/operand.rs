//! Whether a box is only a part of a larger formula, as in `-\boxed{18}` or `\boxed{18}^2`.

use super::hedge;
use crate::is_among;
use crate::lex::{FUNCTIONS, STYLES, TEXT};

/// Binary operators.
const OPERATORS: &str = "cdot times div pm mp over choose cup cap setminus";
/// Commands that start a value.
const VALUES: &str = "frac dfrac tfrac cfrac binom dbinom sqrt pi";
const SPACES: [&str; 6] = [" ", "~", r"\,", r"\;", r"\!", r"\:"];

fn is_value(command: &str) -> bool {
    is_among(VALUES, command) || FUNCTIONS.contains(&command)
}

/// The text before the command that ends it, and that command's name.
fn last_command(text: &str) -> Option<(&str, &str)> {
    let start = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    Some((start.strip_suffix('\\')?, &text[start.len()..])).filter(|(_, name)| !name.is_empty())
}

fn first_command(text: &str) -> Option<&str> {
    text.strip_prefix('\\')?.split(|c: char| !c.is_ascii_alphabetic()).next()
}

/// The text before a box, without what only opens, spaces or styles it.
fn lead(mut text: &str) -> &str {
    let openers = [r"\$", r"\(", r"\[", r"\ ", "$", "(", "{"];
    loop {
        let styles = |name| STYLES.contains(&name) || TEXT.contains(&name) || name == "left";
        let shorter = (openers.iter().chain(&SPACES).find_map(|mark| text.strip_suffix(mark)))
            .or_else(|| last_command(text).filter(|(_, name)| styles(name)).map(|(rest, _)| rest));
        match shorter {
            Some(rest) => text = rest,
            None => return text,
        }
    }
}

/// The text after a box, without what only closes or spaces it.
fn tail(mut text: &str) -> &str {
    let closers = [r"\)", r"\]", r"\ ", r"\right", "$", ")", "}"];
    while let Some(rest) = closers.iter().chain(&SPACES).find_map(|mark| text.strip_prefix(mark)) {
        text = rest;
    }
    text
}

fn leaves_formula(skipped: &str) -> bool {
    skipped.replace(r"\$", "").contains('$')
        || [r"\(", r"\)", r"\[", r"\]"].iter().any(|mark| skipped.contains(mark))
}

fn ends_with_operand(text: &str) -> bool {
    let text = text.trim_end_matches(' ');
    let letters = text.len() - text.trim_end_matches(|c: char| c.is_ascii_alphabetic()).len();
    letters == 1 || text.ends_with(|c: char| c.is_ascii_digit() || ")}".contains(c))
}

pub fn has_operator_before(before: &str, in_formula: bool) -> bool {
    let lead = lead(before);
    let skipped = &before[lead.len()..];
    let Some(last) = lead.chars().next_back() else { return false };
    let (rest, is_tight) = (&lead[..lead.len() - last.len_utf8()], !skipped.contains(' '));
    if matches!(last, '-' | '−') && is_tight {
        return !rest.ends_with('-');
    } else if leaves_formula(skipped) {
        return false;
    } else if let Some((_, name)) = last_command(lead) {
        return is_among(OPERATORS, name) || is_among("ne neq lt gt neg", name) || is_value(name);
    }
    match last {
        // Else it is a bullet or a dash.
        '-' | '−' => {
            in_formula
                || ends_with_operand(rest)
                || rest.trim_end_matches(' ').ends_with(['=', '$'])
        }
        '+' | '*' | '<' => ends_with_operand(rest),
        // It may end a tag, or an arrow.
        '>' => ends_with_operand(rest) && !rest.contains('<'),
        '_' => rest.ends_with(|c: char| c.is_ascii_alphanumeric()) && is_tight,
        '=' => rest.ends_with(" !") || rest.ends_with(r"\not"),
        '^' | '/' | '×' | '÷' | '·' | '±' | '≠' | '√' => true,
        '.' => {
            // After another number, it may end a sentence or number an item.
            let whole = rest.rsplit(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
            skipped.is_empty() && (whole == "0" || (in_formula && !whole.is_empty()))
        }
        // A second argument, or a factor after a fraction or a root.
        '}' | ']' => {
            let command =
                lead.rsplit_once('\\').and_then(|(start, _)| first_command(&lead[start.len()..]));
            (skipped.starts_with('{') && lead.contains("frac")
                || is_tight && command.is_some_and(is_value))
                && !command.is_some_and(|name| name.contains("color"))
        }
        _ => is_tight && (last.is_ascii_digit() || in_formula && ends_with_operand(lead)),
    }
}

/// Whether what follows `\pm` is the margin of a measurement: a number and a unit.
fn is_margin(text: &str) -> bool {
    let rest = text.trim_start().trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    hedge::known_unit("", tail(rest)).is_some()
}

pub fn has_operator_after(after: &str, in_formula: bool) -> bool {
    let tail = tail(after);
    let skipped = &after[..after.len() - tail.len()];
    let Some(first) = tail.chars().next() else { return false };
    let (rest, is_inside) = (&tail[first.len_utf8()..], !leaves_formula(skipped));
    let starts_with_letter = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_alphabetic())
            && !text[1..].starts_with(char::is_alphabetic)
    };
    let starts_with_value = |text: &str| {
        let text = text.trim_start_matches([' ', '(', '{']);
        text.starts_with(|c: char| c.is_ascii_digit())
            || first_command(text).is_some_and(|name| is_value(name) || name == "boxed")
    };
    if let Some(name) = first_command(tail) {
        // `\cdot \mathrm{m}` goes on with a unit.
        let rest = &tail[1 + name.len()..];
        let has_operand = starts_with_value(rest) || starts_with_letter(rest.trim_start());
        if name == "pm" && is_margin(rest) {
            return false;
        }
        let joins_sets = is_among("cup cap setminus", name);
        return is_inside
            && (is_value(name) || joins_sets || is_among(OPERATORS, name) && has_operand);
    }
    match first {
        '^' => {
            let power = rest.trim_start_matches(['{', '(', ' ', '-']);
            starts_with_value(power) || (starts_with_letter(power) && !power.starts_with('o'))
        }
        '²' | '³' | 'π' | '√' => true,
        '!' => in_formula && is_inside,
        '-' | '−' if !is_inside => false,
        '+' | '-' | '−' => {
            starts_with_value(rest) || (in_formula && starts_with_letter(rest.trim_start()))
        }
        '*' | '/' | '×' | '÷' | '·' | '±' => starts_with_value(rest),
        '.' => skipped.is_empty() && rest.starts_with(|c: char| c.is_ascii_digit()),
        'x' | 'y' | 'z' | 'i' | 'n' | 'k' => skipped.is_empty() && starts_with_letter(tail),
        _ => skipped.is_empty() && first.is_ascii_digit(),
    }
}
