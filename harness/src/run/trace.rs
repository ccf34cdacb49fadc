//! What the verbose log says of a run, and of each launch.

use std::path::Path;

use super::Prepared;
use crate::evidence::Evidence;
use crate::launch::{LaunchPlan, Purpose};
use crate::process::Invocation;
use crate::sys::verbose;
use crate::text;

pub fn start(prepared: &Prepared) {
    let (suite, toolchain) = (&prepared.suite, &prepared.toolchain);
    log::info!(
        "suite {}: {}; sanitizers: [{}]; compilers: {} and {}",
        suite.name,
        text::count(suite.tests.len(), "test"),
        prepared.sanitizers,
        verbose::words(&toolchain.cc.words),
        verbose::words(&toolchain.cxx.words)
    );
}

pub fn before_launch(test: &str, purpose: Purpose, plan: &LaunchPlan) {
    if !verbose::is_on() {
        return;
    }
    let what = match purpose {
        Purpose::Verdict => "launch",
        Purpose::SecondLook => "second look",
        Purpose::OwnChecks => "launch with the leak rules in the runtime",
    };
    invocation(test, what, &plan.job.command);
    if let Some(attach) = &plan.job.attach {
        invocation(test, "attacher", &attach.attacher);
    }
    log::info!(
        "{test}: timeout {}, logs in {}",
        text::duration(plan.job.timeout),
        plan.folder().display()
    );
}

/// Only the changes to the environment are shown, since what is inherited may be secret.
fn invocation(test: &str, what: &str, command: &Invocation) {
    log::info!("{test}: {what}: {}", verbose::words(&command.argv));
    log::info!("{test}:   in {}", Path::new(&command.cwd).display());
    for (name, value) in &command.env {
        let name = name.display();
        match value {
            Some(value) => log::info!("{test}:   {name}={}", verbose::words([value])),
            None => log::info!("{test}:   unset {name}"),
        }
    }
}

pub fn after_launch(test: &str, evidence: &Evidence) {
    let outcome = &evidence.outcome;
    log::info!("{test}: process {} {}", outcome.pid, outcome.exit);
    if !log::log_enabled!(log::Level::Debug) {
        return;
    }
    for image in &evidence.images {
        let runtime = image.runtime.as_ref();
        let end = match (image.died, image.ended) {
            (true, _) => "was ended by its runtime",
            (false, true) => "ended in order",
            (false, false) => "recorded no end",
        };
        log::debug!(
            "{test}: process {} ran {} with {}, and {end}",
            image.pid,
            image.executable,
            runtime.map_or("no runtime", |runtime| &runtime.path)
        );
        for module in &image.instrumented {
            log::debug!("{test}:   {} has {}", module.path, module.sanitizers);
        }
    }
    for sighting in evidence.sightings.iter() {
        let block = &sighting.block;
        log::debug!("{test}: report: {} {}", block.kind, block.message);
    }
}
