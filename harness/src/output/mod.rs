//! What a test printed: patterns to search it for, and excerpts for the reports.

mod cases;
mod fatal;
mod log;
mod pattern;

pub use cases::{CaseCounts, count_cases};
pub use fatal::fatal_message;
pub use log::{OUTPUT_FILE, excerpt, search_output};
pub use pattern::{InvalidPattern, OutputPattern, PatternSearch};
