//! The HTTP service: running code, scoring, and environments.
