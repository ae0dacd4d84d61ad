//! One problem for the policy.

use serde_json::value::RawValue;

/// One problem for the policy.
#[derive(Clone, Debug)]
pub struct Task {
    /// Names the task in traces and for `play --task`.
    pub id: String,
    /// Kept as text, so that plugins get every digit of a long number.
    pub row: Box<RawValue>,
}
