//! The operating system as every other module uses it: files, the terminal, signals, processes and
//! helper commands.

pub mod console;
mod exit;
pub mod files;
pub mod guard;
pub mod helper;
mod interrupt;
mod interruptible;
pub mod limits;
pub mod sync;
pub mod tree;
pub mod verbose;

pub use exit::{Exit, parse_signal};
pub use interrupt::{Interrupt, Interrupted};
pub use interruptible::{Interruptible, wait_until_writable};
