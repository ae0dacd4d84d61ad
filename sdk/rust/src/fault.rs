use std::fmt;

/// The result of a plugin's call.
pub type Result<T> = std::result::Result<T, Fault>;

/// Why a call returned no result.
///
/// Once the policy has replied, every fault but `Unavailable` earns it the floor.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Fault {
    /// The settings are wrong: the run stops before it starts.
    Settings(String),
    /// This task cannot be played or graded: it is left out, and counted.
    Task(String),
    /// What the policy wrote was refused, and would be again.
    Rejected(String),
    /// Something outside failed: it is tried again, then left out. Never return this for anything
    /// that the policy can cause.
    Unavailable(String),
    /// Code that the policy wrote met a limit: the episode's outcome is `limit`.
    Limit(String),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Settings(why)
        | Self::Task(why)
        | Self::Rejected(why)
        | Self::Unavailable(why)
        | Self::Limit(why)) = self;
        f.write_str(why)
    }
}

impl std::error::Error for Fault {}
