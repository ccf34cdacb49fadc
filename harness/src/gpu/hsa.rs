//! Asks the HSA runtime for its GPUs.
//!
//! A sick driver can hang or crash whoever asks, so a child process does, and prints its answer as
//! a line of JSON.

use std::ffi::{CStr, OsString, c_int, c_void};
use std::io;
use std::process::Output;
use std::time::Duration;

use libloading::Library;
use serde::{Deserialize, Serialize};

use crate::sys::helper;
use crate::toolchain::rocm;

/// Names a library to load in place of the installed one.
pub const LIBRARY_VARIABLE: &str = "HARNESS_HSA_LIBRARY";
const LIBRARY_NAME: &str = "libhsa-runtime64.so.1";
const PATIENCE: Duration = Duration::from_secs(60);

// These constants and types are those of hsa.h.
const SUCCESS: Status = 0;
const INFO_NAME: c_int = 0;
const INFO_DEVICE: c_int = 17;
const DEVICE_GPU: c_int = 1;
const NAME_BYTES: usize = 64;

type Status = c_int;
/// In C this is a struct of one 64-bit handle, which is passed in the same way.
type Agent = u64;
type Init = unsafe extern "C" fn() -> Status;
type VisitAgent = unsafe extern "C" fn(Agent, data: *mut c_void) -> Status;
type IterateAgents = unsafe extern "C" fn(VisitAgent, data: *mut c_void) -> Status;
type GetInfo = unsafe extern "C" fn(Agent, attribute: c_int, value: *mut c_void) -> Status;

/// What came of asking HSA.
#[derive(Debug, Serialize, Deserialize)]
pub enum Answer {
    NoLibrary,
    Failed(HsaError),
    Gpus { targets: Vec<String> },
}

/// Why HSA gave no list of GPUs, though its library is there.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
pub enum HsaError {
    #[error("HSA could not be asked: {0}")]
    NotAsked(String),
    #[error("HSA did not answer within a minute")]
    TimedOut,
    #[error("HSA crashed ({status})")]
    Crashed { status: String },
    #[error("the HSA library lacks its entry points")]
    MissingFunction,
    #[error("{function} failed with status {status:#x}")]
    CallFailed { function: String, status: c_int },
}

/// Starts the child process, and returns its answer.
pub fn ask_child() -> Answer {
    let output = match run_child() {
        Ok(output) => output,
        Err(error) if error.kind() == io::ErrorKind::TimedOut => {
            return Answer::Failed(HsaError::TimedOut);
        }
        Err(error) => return Answer::Failed(HsaError::NotAsked(error.to_string())),
    };
    // The runtime may print lines of its own.
    for line in String::from_utf8_lossy(&output.stdout).lines().rev() {
        if let Ok(answer) = serde_json::from_str(line) {
            return answer;
        }
    }
    let status = output.status.to_string();
    Answer::Failed(HsaError::Crashed { status })
}

fn run_child() -> io::Result<Output> {
    let command = duct::cmd!(std::env::current_exe()?, "__hsa")
        .stdin_null()
        .stderr_null()
        .stdout_capture()
        .unchecked();
    helper::run_within(&command, PATIENCE)
}

/// Loads the library and asks it. Only the child process calls this.
pub fn answer() -> Answer {
    let Some(library) = library_names().iter().find_map(load) else {
        return Answer::NoLibrary;
    };
    match list_targets(library) {
        Ok(targets) => Answer::Gpus { targets },
        Err(error) => Answer::Failed(error),
    }
}

/// Lists the names under which the library is looked for, in order.
fn library_names() -> Vec<OsString> {
    if let Some(name) = std::env::var_os(LIBRARY_VARIABLE) {
        return vec![name];
    }
    let mut names = Vec::new();
    if let Some(root) = rocm::root() {
        names.push(root.join("lib").join(LIBRARY_NAME).into());
    }
    names.push(LIBRARY_NAME.into());
    names
}

/// The library starts threads, so it is never unloaded.
fn load(name: &OsString) -> Option<&'static Library> {
    // SAFETY: this process exists only to run the library, so whatever its constructors do harms
    // nothing else.
    let library = unsafe { Library::new(name) }.ok()?;
    Some(Box::leak(Box::new(library)))
}

fn list_targets(library: &'static Library) -> Result<Vec<String>, HsaError> {
    let hsa = Hsa::start(library)?;
    let mut targets = Vec::new();
    for agent in hsa.agents()? {
        let device = hsa.device_of(agent)?;
        let name = hsa.name_of(agent)?;
        if device == DEVICE_GPU {
            targets.push(name);
        }
    }
    Ok(targets)
}

/// The functions of an HSA runtime that has been initialized.
struct Hsa {
    iterate_agents: IterateAgents,
    get_info: GetInfo,
}

impl Hsa {
    fn start(library: &'static Library) -> Result<Self, HsaError> {
        let missing = |_| HsaError::MissingFunction;
        // SAFETY: each function is given the type that it has in hsa.h, and the library is never
        // unloaded. `hsa_init` has no preconditions.
        unsafe {
            let init: Init = *library.get("hsa_init").map_err(missing)?;
            let hsa = Self {
                iterate_agents: *library.get("hsa_iterate_agents").map_err(missing)?,
                get_info: *library.get("hsa_agent_get_info").map_err(missing)?,
            };
            check("hsa_init", init())?;
            Ok(hsa)
        }
    }

    fn agents(&self) -> Result<Vec<Agent>, HsaError> {
        unsafe extern "C" fn collect(agent: Agent, data: *mut c_void) -> Status {
            // SAFETY: `data` is the vector below, and nothing else uses it during the call.
            let agents = unsafe { &mut *data.cast::<Vec<Agent>>() };
            agents.push(agent);
            SUCCESS
        }

        let mut agents: Vec<Agent> = Vec::new();
        // SAFETY: HSA hands the pointer only to `collect`, and only until it returns.
        let status = unsafe { (self.iterate_agents)(collect, (&raw mut agents).cast()) };
        check("hsa_iterate_agents", status)?;
        Ok(agents)
    }

    fn device_of(&self, agent: Agent) -> Result<c_int, HsaError> {
        let mut device: c_int = 0;
        // SAFETY: this attribute is a C enum, which `device` can hold.
        let status = unsafe { (self.get_info)(agent, INFO_DEVICE, (&raw mut device).cast()) };
        check("hsa_agent_get_info", status)?;
        Ok(device)
    }

    fn name_of(&self, agent: Agent) -> Result<String, HsaError> {
        // The extra byte ends a name that takes up all the others.
        let mut buffer = [0_u8; NAME_BYTES + 1];
        // SAFETY: this attribute has `NAME_BYTES` bytes, which `buffer` can hold.
        let status = unsafe { (self.get_info)(agent, INFO_NAME, buffer.as_mut_ptr().cast()) };
        check("hsa_agent_get_info", status)?;
        let name = CStr::from_bytes_until_nul(&buffer).unwrap_or_default();
        Ok(name.to_string_lossy().into_owned())
    }
}

fn check(function: &str, status: Status) -> Result<(), HsaError> {
    if status == SUCCESS {
        return Ok(());
    }
    let function = function.into();
    Err(HsaError::CallFailed { function, status })
}
