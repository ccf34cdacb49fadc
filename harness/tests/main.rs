//! End-to-end tests: the real binary, real compilers and real processes.

mod attach;
mod baseline;
mod builds;
mod coverage;
mod ctest;
mod differential;
mod findings;
mod gpus;
mod limits;
mod options;
mod profiles;
mod report_formats;
mod reports;
mod rocm;
mod rules;
mod setup;
mod shards;
mod shared_samples;
mod shipped;
mod suites;
mod supervision;
mod support;
mod traps;
mod triage;
mod upkeep;
mod window;
