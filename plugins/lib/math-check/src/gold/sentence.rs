//! Gold answers that hold no value to compare with: a sentence, or a mark for a missing answer.

use crate::{Reply, find, is_among, unit};

/// Without their spaces. "None" is not one: it can be an answer.
const PLACEHOLDERS: &str = "proof proofs proved proven prove qed proofrequired proofproblem seeproof \
    seesolution seethesolution seeabove seebelow seeexplanation notfound answernotfound noanswer \
    notprovided notgiven omitted missing todo 略 证明 证明略 见解析 证明见解析";
const VERBS: &str = "is are was were has have had does do did can cannot will would must should \
    equals exists exist holds converges diverges lies lie takes gets makes costs needs follows";
/// After these, a verb belongs to a condition on the answer, as in "n, where n is even".
const CONDITIONS: &str = "where if when whenever for that which who whose otherwise with unless";
/// "All multiples of 3" is no sentence.
const DESCRIBING: &str = "all any every each no only exactly infinitely";
const SUBJECTS: &str =
    "the a an it there he she they we this these therefore thus hence so since yes";

/// The words of a text, without its commands and single letters.
fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let parts = text.split(|c: char| !c.is_alphabetic() && c != '\\');
    let words = parts.filter_map(|part| part.split('\\').next()).filter(|word| word.len() > 1);
    words.map(move |word| (word.as_ptr().addr() - text.as_ptr().addr(), word))
}

pub fn is_placeholder(text: &str) -> bool {
    let is_bare = text.len() < 64 && !text.contains(|c: char| c.is_ascii_digit());
    is_bare && is_among(PLACEHOLDERS, &String::from_iter(words(text).map(|(_, word)| word)))
        || matches!(
            text.trim_matches(['$', ' ']),
            r"\blacksquare" | r"\square" | r"\qed" | "Q.E.D."
        )
}

/// Whether a text claims something, where an answer names something. `starts_with_name` is whether it
/// parses as a variable with words after it, which would be dropped as its unit.
pub fn is_sentence(text: &str, starts_with_name: bool) -> bool {
    let text = text.trim();
    let all = words(text).filter(|(_, word)| !is_among("and or", word));
    let clause = Vec::from_iter(all.take_while(|(_, word)| !is_among(CONDITIONS, word)));
    let Some(&(start, first)) = clause.first() else {
        // As in "If n is odd, then so is its square".
        let (_, main) = text.split_once(", ").unwrap_or_default();
        return words(main).any(|(_, word)| is_among(VERBS, word)) && !main.contains("where");
    };
    let lead = text[..start].trim_start_matches(['$', ' ']).trim_start_matches(r"\text{").trim();
    // "Does not exist" has no subject.
    let has_verb =
        clause.iter().skip(lead.is_empty().into()).any(|(_, word)| is_among(VERBS, word))
            && !(lead.is_empty() && is_among(VERBS, first));
    let ends = text.trim_end_matches(['$', '}', ' ']).ends_with('.');
    let has_subject = lead == "A" || (lead.is_empty() && is_among(SUBJECTS, first));
    let is_named =
        lead.is_empty() && first.starts_with(char::is_uppercase) && !is_among(DESCRIBING, first);
    let has_value = text.contains(|c: char| c.is_ascii_digit() || c == '$');
    let count = words(text).count();
    let is_unit =
        |word: &str| unit::name(word).is_some() || is_among("square cubic per units", word);
    let name = lead.trim_start_matches(r"\(").trim_end_matches(['$', '\\', ')']);
    let is_variable = name != lead && name.len() == 1 && name.starts_with(char::is_alphabetic);
    let is_chinese = text.matches(|c| ('\u{4e00}'..='\u{9fff}').contains(&c)).count() >= 10;
    has_verb
        || is_chinese
        || (has_subject && count >= if ends || has_value { 4 } else { 6 })
        || (is_named && has_value && count >= if ends { 3 } else { 6 })
        || ((starts_with_name || is_variable)
            && clause.iter().filter(|(_, word)| !is_unit(word)).count() >= 2)
}

/// Whether the answer that a text marks is a sentence, as in "The answer is that T is a basis".
pub fn is_stated_as_sentence(text: &str) -> bool {
    let marks =
        ["nswer is", "nswer:", "####"].iter().filter_map(|it| Some(text.rfind(it)? + it.len()));
    marks.max().is_some_and(|start| {
        let rest = text[start..].trim_start_matches([':', '*', ' ']).trim_start_matches("that ");
        is_sentence(
            rest.split('\n').flat_map(|line| line.split(". ")).next().unwrap_or_default(),
            false,
        )
    })
}

/// The result of a solution of several sentences that marks none, if it ends with what it has calculated.
pub fn calculated(text: &str) -> Option<String> {
    let (working, result) =
        text.rsplit_once('=').filter(|_| text.contains(". ") || text.contains(".\n"))?;
    let last = find::last_expression(&Reply::new(text), text)
        .filter(|_| find::starts_as_prose(text))?
        .text;
    let value = last.rsplit('=').next()?.trim_matches([' ', '$', '.']);
    let is_result = result.trim_start_matches([' ', '$']).starts_with(value);
    let is_worked = working.trim_end().ends_with(|c: char| c.is_ascii_digit() || c == '}');
    (is_worked && is_result && value.contains(|c: char| c.is_ascii_digit())).then_some(last)
}
