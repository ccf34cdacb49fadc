//! Works out how a test is started: its commands, its options, the probe, and a runtime to preload.
//!
//! A [`Planner`] holds what all the tests of a run share. For each [`Launch`] it makes a
//! [`LaunchPlan`], which is plain data: whoever has one can start the test without the suite.

mod attacher;
mod commands;
mod devices;
mod fault_handlers;
mod options;
mod plan;
mod planner;
mod rules;
mod runtime_choice;
mod runtimes;
mod scratch;

pub use plan::{LEAK_RULES_FILE, LaunchPlan, PlanError};
pub use planner::{Launch, LaunchSettings, Planner, Purpose, RAW_PROFILE_FOLDER};
pub use rules::{RuleFiles, TestRules};
pub use runtime_choice::RuntimeChoice;
pub use runtimes::Runtimes;
pub use scratch::Scratch;
