//! Every fixed text that the policy, the executor or the judge sees. A part that may be absent
//! begins with the line breaks that set it off.

mod feedback;
mod requests;
mod turns;

use roundpen_template::{Text, Texts};

pub use feedback::*;
pub use requests::*;
pub use turns::*;

#[derive(Clone, Default)]
pub struct Table;

impl Texts for Table {
    const LISTS: &[&[&Text]] = &[TURNS, FEEDBACK_TEXTS, REQUESTS];
}

pub type Wording = roundpen_template::Wording<Table>;
