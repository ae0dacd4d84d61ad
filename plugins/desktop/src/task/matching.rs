//! Compares what a command printed with what a check expects.

use regex_lite::Regex;

use super::fields::Read;

/// Comparing takes up to the cube of this.
const MAX_FUZZY: usize = 500;
/// The policy may decide how much a command prints, and a search must stay within the fuel.
const MAX_SEARCHED: usize = 1 << 18;

pub struct Expectation {
    pub text: String,
    mode: MatchMode,
}

enum MatchMode {
    Exact,
    Contains,
    Regex(Regex),
    Fuzzy,
}

impl Expectation {
    pub fn new(mode: Option<&str>, text: &str) -> Read<Self> {
        let text = tidy(text);
        let mode = match mode.unwrap_or("exact").trim().to_ascii_lowercase().as_str() {
            "exact" => MatchMode::Exact,
            "contains" | "regex" if text.is_empty() => {
                return Err("any output would match an empty `expect`; fill it in".into());
            }
            "contains" => MatchMode::Contains,
            "regex" => MatchMode::Regex(Regex::new(&text).map_err(|error| {
                format!("`expect` is not a regular expression that can be used here: {error}")
            })?),
            "fuzzy" if text.chars().count() > MAX_FUZZY => {
                return Err(format!(
                    "a fuzzy `expect` has at most {MAX_FUZZY} letters; shorten it"
                ));
            }
            "fuzzy" => MatchMode::Fuzzy,
            other => {
                return Err(format!("`match` is `{other}`; write exact, contains, regex or fuzzy"));
            }
        };
        Ok(Self { text, mode })
    }

    /// Its name for `/evaluate`.
    pub fn function(&self) -> &'static str {
        match self.mode {
            MatchMode::Exact => "exact_match",
            MatchMode::Contains => "contains",
            MatchMode::Regex(_) => "regex_match",
            MatchMode::Fuzzy => "fuzzy_match",
        }
    }

    pub fn is_met(&self, output: &str) -> bool {
        let output = tidy(output);
        match &self.mode {
            MatchMode::Exact => output == self.text,
            MatchMode::Contains => output.contains(&self.text),
            MatchMode::Regex(pattern) => {
                pattern.is_match(&output[..output.floor_char_boundary(MAX_SEARCHED)])
            }
            MatchMode::Fuzzy => {
                let [a, b] = [&output, &self.text]
                    .map(|it| it.chars().take(2 * MAX_FUZZY).collect::<Vec<_>>());
                // The ratio is twice the shared letters over all letters, and must reach 0.8.
                let is_enough = |shared: usize| 5 * shared >= 2 * (a.len() + b.len());
                is_enough(a.len().min(b.len())) && is_enough(shared(&a, &b))
            }
        }
    }
}

fn tidy(text: &str) -> String {
    text.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n")
}

/// Ratcliff and Obershelp: the longest common run, and then the same on both sides of it.
fn shared(a: &[char], b: &[char]) -> usize {
    let (mut runs, mut longest, mut ends) = (vec![0; b.len() + 1], 0, (0, 0));
    for (i, letter) in a.iter().enumerate() {
        let mut diagonal = 0;
        for (j, other) in b.iter().enumerate() {
            let run = if letter == other { diagonal + 1 } else { 0 };
            diagonal = std::mem::replace(&mut runs[j + 1], run);
            if run > longest {
                (longest, ends) = (run, (i + 1, j + 1));
            }
        }
    }
    if longest == 0 {
        return 0;
    }
    let (i, j) = ends;
    shared(&a[..i - longest], &b[..j - longest]) + longest + shared(&a[i..], &b[j..])
}
