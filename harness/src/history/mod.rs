//! What many runs show together.

pub mod audit;
