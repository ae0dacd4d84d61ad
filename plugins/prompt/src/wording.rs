//! The fixed texts that the policy sees.

use roundpen_template::{self as template, Text, system};

template::texts! { TEXTS:
    ALPACA = "{instruction}\n\n{input}";
}

#[derive(Clone, Default)]
pub struct Texts;

impl template::Texts for Texts {
    const LISTS: &[&[&Text]] = &[TEXTS, &[system::ROW_SYSTEM]];
}
