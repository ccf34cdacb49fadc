//! Asks the HSA runtime for its GPUs. A sick driver can hang or crash whoever asks, so a child process does.

use std::ffi::{CStr, OsString, c_int, c_void};
use std::time::Duration;

use libloading::Library;
use serde::{Deserialize, Serialize};

use crate::sys::helper;
use crate::toolchain::rocm;

pub const LIBRARY_VARIABLE: &str = "HARNESS_HSA_LIBRARY";
const PATIENCE: Duration = Duration::from_secs(60);
const INFO_NAME: c_int = 0;
const INFO_DEVICE: c_int = 17;
const DEVICE_GPU: c_int = 1;

#[derive(Debug, Serialize, Deserialize)]
pub enum Answer {
    NoLibrary,
    Failed(String),
    /// Their targets.
    Gpus(Vec<String>),
}

pub fn ask_child() -> Answer {
    let ask = || -> std::io::Result<Answer> {
        let command = duct::cmd!(std::env::current_exe()?, "__hsa")
            .stdin_null()
            .stderr_null()
            .stdout_capture();
        let output = match helper::run_within(&command.unchecked(), PATIENCE) {
            Err(error) if error.kind() == std::io::ErrorKind::TimedOut => {
                return Ok(Answer::Failed("HSA did not answer within a minute".into()));
            }
            output => output?,
        };
        // The runtime may print too.
        let answer = String::from_utf8_lossy(&output.stdout)
            .lines()
            .rev()
            .find_map(|line| serde_json::from_str(line).ok());
        Ok(answer.unwrap_or_else(|| Answer::Failed(format!("HSA crashed ({})", output.status))))
    };
    ask().unwrap_or_else(|error| Answer::Failed(format!("HSA could not be asked: {error}")))
}

/// The child's side.
pub fn answer() -> Answer {
    const NAME: &str = "libhsa-runtime64.so.1";
    let installed = rocm::root().map(|root| root.join("lib").join(NAME).into_os_string());
    let names: Vec<OsString> = std::env::var_os(LIBRARY_VARIABLE).map_or_else(
        || installed.into_iter().chain([NAME.into()]).collect(),
        |name| vec![name],
    );
    // SAFETY: this process exists only to run the library, so whatever its constructors do harms nothing else.
    let Some(library) = names
        .iter()
        .find_map(|name| unsafe { Library::new(name) }.ok())
    else {
        return Answer::NoLibrary;
    };
    // It has threads, so it is never unloaded.
    list_gpus(Box::leak(Box::new(library))).map_or_else(Answer::Failed, Answer::Gpus)
}

type Status = c_int;
type Agent = u64;

fn list_gpus(library: &Library) -> Result<Vec<String>, String> {
    unsafe extern "C" fn collect(agent: Agent, agents: *mut c_void) -> Status {
        // SAFETY: the pointer is the vector that `list_gpus` passes below, and nothing else uses it meanwhile.
        unsafe { &mut *agents.cast::<Vec<Agent>>() }.push(agent);
        0
    }
    let succeeded = |call: &str, status: Status| {
        if status == 0 {
            Ok(())
        } else {
            Err(format!("{call} failed with status {status:#x}"))
        }
    };
    let incomplete = |_| "the HSA library lacks its entry points".to_owned();
    // SAFETY: the types are those of hsa.h, where an agent is a struct of one 64-bit handle. A name is 64
    // bytes and a device type an enum, which is what the buffers hold.
    unsafe {
        let init = library
            .get::<unsafe extern "C" fn() -> Status>("hsa_init")
            .map_err(incomplete)?;
        type Visit = unsafe extern "C" fn(Agent, *mut c_void) -> Status;
        let iterate = library
            .get::<unsafe extern "C" fn(Visit, *mut c_void) -> Status>("hsa_iterate_agents")
            .map_err(incomplete)?;
        let info = library
            .get::<unsafe extern "C" fn(Agent, c_int, *mut c_void) -> Status>("hsa_agent_get_info")
            .map_err(incomplete)?;

        succeeded("hsa_init", init())?;
        let (mut agents, mut targets) = (Vec::<Agent>::new(), Vec::new());
        succeeded(
            "hsa_iterate_agents",
            iterate(collect, (&raw mut agents).cast()),
        )?;
        for agent in agents {
            let (mut device, mut name): (c_int, [u8; 65]) = (0, [0; 65]);
            succeeded(
                "hsa_agent_get_info",
                info(agent, INFO_DEVICE, (&raw mut device).cast()),
            )?;
            succeeded(
                "hsa_agent_get_info",
                info(agent, INFO_NAME, name.as_mut_ptr().cast()),
            )?;
            targets.extend(
                CStr::from_bytes_until_nul(&name)
                    .ok()
                    .filter(|_| device == DEVICE_GPU)
                    .map(|name| name.to_string_lossy().into_owned()),
            );
        }
        Ok(targets)
    }
}
