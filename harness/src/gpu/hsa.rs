//! Asks the HSA runtime for its GPUs.
//!
//! A sick driver can hang or crash whoever asks, so a child process does, and prints its answer as
//! a line of JSON.

use std::ffi::{CStr, OsString, c_int, c_void};
use std::io;
use std::path::Path;
use std::process::Output;
use std::time::Duration;

use libloading::Library;
use serde::{Deserialize, Serialize};

use super::PciAddress;
use crate::binary::Binaries;
use crate::sys::helper;
use crate::toolchain::{amdclang, rocm};

/// Names a library to load in place of the installed one.
pub const LIBRARY_VARIABLE: &str = "HARNESS_HSA_LIBRARY";
const LIBRARY_NAME: &str = "libhsa-runtime64.so.1";
const PATIENCE: Duration = Duration::from_secs(60);

// These constants and types are those of hsa.h and hsa_ext_amd.h.
const SUCCESS: Status = 0;
const INFO_NAME: c_int = 0;
const INFO_DEVICE: c_int = 17;
const INFO_LOCATION: c_int = 0xa006;
const INFO_DOMAIN: c_int = 0xa00f;
const INFO_UUID: c_int = 0xa011;
const DEVICE_GPU: u32 = 1;
/// The size of the largest of these attributes, which is the name.
const ATTRIBUTE_BYTES: usize = 64;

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
    Gpus(Vec<GpuAgent>),
}

/// A GPU as HSA describes it. An old runtime may know nothing but the target.
#[derive(Debug, Serialize, Deserialize)]
pub struct GpuAgent {
    pub target: String,
    pub uuid: Option<String>,
    pub address: Option<PciAddress>,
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
    // An HSA that was built with ASan ends a process whose first library is not ASan's runtime.
    // The option covers a library that only the loader can find, and that so was not looked into.
    let mut command = duct::cmd!(std::env::current_exe()?, "__hsa")
        .env("ASAN_OPTIONS", "verify_asan_link_order=0:detect_leaks=0")
        .env_remove("LSAN_OPTIONS")
        .env_remove("UBSAN_OPTIONS")
        .stdin_null()
        .stderr_null()
        .stdout_capture()
        .unchecked();
    if let Some(mut preload) = runtime_of_library() {
        preload.push(":");
        preload.push(std::env::var_os("LD_PRELOAD").unwrap_or_default());
        command = command.env("LD_PRELOAD", preload);
    }
    helper::run_within(&command, PATIENCE)
}

/// Finds the sanitizer's runtime that the HSA library links, if it links one.
fn runtime_of_library() -> Option<OsString> {
    let path = library_names()
        .into_iter()
        .find(|name| Path::new(name).is_file())?;
    let library = Binaries::default().get(path)?;
    let (name, _) = library.named_runtime()?;
    let library_path = std::env::var_os("LD_LIBRARY_PATH");
    if let Some(path) = library.find_library(name, library_path.as_deref()) {
        return Some(path.into());
    }
    // The loader finds gcc's runtimes by their names, but not clang's.
    let of_rocm = amdclang::runtime(library.runtime_needed_first()?, library.clang);
    match of_rocm {
        Some(path) if path.ends_with(name) => Some(path.into()),
        _ => Some(name.into()),
    }
}

/// Loads the library and asks it. Only the child process calls this.
pub fn answer() -> Answer {
    let Some(library) = library_names().iter().find_map(load) else {
        return Answer::NoLibrary;
    };
    match list_gpus(library) {
        Ok(gpus) => Answer::Gpus(gpus),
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

fn list_gpus(library: &'static Library) -> Result<Vec<GpuAgent>, HsaError> {
    let hsa = Hsa::start(library)?;
    let mut gpus = Vec::new();
    for agent in hsa.agents()? {
        if hsa.number(agent, INFO_DEVICE)? == DEVICE_GPU {
            gpus.push(GpuAgent {
                target: hsa.text(agent, INFO_NAME)?,
                uuid: hsa.text(agent, INFO_UUID).ok(),
                address: hsa.address_of(agent).ok(),
            });
        }
    }
    Ok(gpus)
}

/// Room for any attribute that is asked for. The extra byte ends a text that takes up all others.
#[repr(align(8))]
struct Attribute([u8; ATTRIBUTE_BYTES + 1]);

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

    fn attribute(&self, agent: Agent, which: c_int) -> Result<Attribute, HsaError> {
        let mut value = Attribute([0; ATTRIBUTE_BYTES + 1]);
        // SAFETY: `value` is large enough and aligned for each attribute that this file names.
        let status = unsafe { (self.get_info)(agent, which, value.0.as_mut_ptr().cast()) };
        check("hsa_agent_get_info", status)?;
        Ok(value)
    }

    fn number(&self, agent: Agent, which: c_int) -> Result<u32, HsaError> {
        let [a, b, c, d, ..] = self.attribute(agent, which)?.0;
        Ok(u32::from_ne_bytes([a, b, c, d]))
    }

    fn text(&self, agent: Agent, which: c_int) -> Result<String, HsaError> {
        let value = self.attribute(agent, which)?;
        let text = CStr::from_bytes_until_nul(&value.0).unwrap_or_default();
        Ok(text.to_string_lossy().into_owned())
    }

    fn address_of(&self, agent: Agent) -> Result<PciAddress, HsaError> {
        Ok(PciAddress {
            domain: self.number(agent, INFO_DOMAIN)?.into(),
            location: self.number(agent, INFO_LOCATION)?.into(),
        })
    }
}

fn check(function: &str, status: Status) -> Result<(), HsaError> {
    if status == SUCCESS {
        return Ok(());
    }
    let function = function.into();
    Err(HsaError::CallFailed { function, status })
}
