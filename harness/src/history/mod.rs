//! Draws conclusions from the reports of many runs together.

pub mod audit;
