//! Finds the answer to a math problem in a reply, and compares it with the gold answer.
//!
//! The work of each call is bounded, whatever its input. `docs/math.md` gives the rules.
//!
//! ```
//! use roundpen_math_check::{Answer, Gold, Reply, Verdict};
//!
//! let gold = Gold::read(r"\frac{\sqrt{2}}{2}").unwrap();
//! let answer = Answer::find(&Reply::new(r"So it is $\boxed{1/\sqrt2}$.")).unwrap();
//! assert_eq!(gold.check(&answer), Verdict::Equal);
//! ```

mod arithmetic;
mod compare;
mod evaluate;
mod expr;
mod find;
mod gold;
mod lex;
mod parse;
mod unit;

pub use find::Answer;
pub use gold::{Gold, Unreadable, Verdict};
pub use roundpen_reply::Reply;

/// The longest answer that is read, in bytes. A gold answer's solution may be longer.
pub const MAX_ANSWER_BYTES: usize = 8192;

/// Why there is no result.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum Error {
    /// It cannot be parsed, or has no value.
    Undefined,
    /// One subexpression exceeds a size or depth limit. Others can still be evaluated.
    TooLarge,
    /// The budget is spent.
    OutOfBudget,
}

type Result<T, E = Error> = std::result::Result<T, E>;

/// Whether `word` is in the space-separated list `words`, ignoring case.
fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|own| own.eq_ignore_ascii_case(word))
}
