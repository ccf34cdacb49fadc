//! Turns a finding's stacks into `codeFlows`, which GitHub shows, and `stacks`, which it ignores.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::detail::{Detail, Stacks};
use super::{location, message};
use crate::finding::{Finding, Frame, Stack};
use crate::report::describe;
use crate::report::outline::{self, Row};

/// GitHub refuses a file in which one result has more.
const MAX_FLOW_LOCATIONS: usize = 10_000;

/// One flow for each distinct stack. A flow is in the order of execution, so it starts at `main`.
pub fn code_flows(finding: &Finding, here: &str, detail: Detail) -> Vec<Value> {
    let frames_per_stack = MAX_FLOW_LOCATIONS / finding.stacks.len().max(1);
    let mut flows = IndexSet::new();
    for stack in &finding.stacks {
        let mut steps = Vec::new();
        for number in shown_frames(stack, detail)
            .into_iter()
            .take(frames_per_stack)
        {
            steps.extend(Step::of(&stack.frames[number], number, here, detail));
        }
        // The schema allows no flow without a location.
        if steps.is_empty() {
            continue;
        }
        let title = detail.cut(describe::stack_title(finding, stack));
        // GitHub shows the messages of the steps, so the last one repeats the stack's title.
        if !title.is_empty() {
            steps[0].words += &format!(" ({})", title.trim_end_matches(':'));
        }
        let mut locations = Vec::new();
        for Step { words, place } in steps.into_iter().rev() {
            let mut entry = json!({ "location": { "message": message(&words) } });
            entry["location"]["physicalLocation"] = place;
            locations.push(entry);
        }
        let mut flow = json!({ "threadFlows": [{}] });
        flow["threadFlows"][0]["locations"] = locations.into();
        if !title.is_empty() {
            flow["message"] = message(&title);
        }
        flows.insert(flow);
    }
    flows.into_iter().collect()
}

fn shown_frames(stack: &Stack, detail: Detail) -> Vec<usize> {
    match detail.stacks {
        Stacks::Whole => (0..stack.frames.len()).collect(),
        Stacks::Outlined(room) => {
            let mut numbers = Vec::new();
            for row in outline::outline(&stack.frames, room) {
                if let Row::Frame(number) = row {
                    numbers.push(number);
                }
            }
            numbers
        }
        Stacks::LeftOut => Vec::new(),
    }
}

/// One frame of a flow.
struct Step {
    words: String,
    place: Value,
}

impl Step {
    /// A frame that names neither a file nor a module has no place, and so it is no step.
    fn of(frame: &Frame, number: usize, here: &str, detail: Detail) -> Option<Self> {
        let name = if frame.function.is_empty() {
            &frame.place()
        } else {
            &frame.function
        };
        Some(Self {
            words: format!("#{number} {}", detail.cut(name)),
            place: location::physical(frame, here)?,
        })
    }
}

/// Every frame of each stack. The schema wants no two stacks alike.
pub fn whole(finding: &Finding, here: &str, detail: Detail) -> Value {
    let mut stacks = IndexSet::new();
    for stack in &finding.stacks {
        let mut frames = Vec::new();
        for frame in &stack.frames {
            let mut entry = json!({ "location": location::of_frame(frame, here, detail) });
            if !frame.module.is_empty() {
                entry["module"] = frame.module.as_str().into();
            }
            frames.push(entry);
        }
        let mut entry = json!({});
        entry["frames"] = frames.into();
        let title = describe::stack_title(finding, stack);
        if !title.is_empty() {
            entry["message"] = message(title);
        }
        stacks.insert(entry);
    }
    stacks.into_iter().collect()
}
