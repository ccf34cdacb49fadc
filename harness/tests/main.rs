//! End-to-end tests: the real binary, real compilers and real processes.

mod support;
mod traps;
