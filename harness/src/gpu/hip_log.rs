//! HIP's log, which names each kernel that a process dispatches.

use std::ffi::OsStr;

/// The log of a process is this file of the log folder, with `_PID` appended.
pub const FILE_STEM: &str = "hip-log";
pub const FILE_VARIABLE: &str = "AMD_LOG_LEVEL_FILE";
/// These turn on the lines about kernels, and few others. HIP reads the mask as a decimal number.
/// It has bit 7, for kernels, and bits 21 to 30, since newer versions give dispatches a new bit.
pub const SETTINGS: [(&str, &str); 2] = [("AMD_LOG_LEVEL", "3"), ("AMD_LOG_MASK", "2145386624")];
/// What precedes the kernel's name in the line of a dispatch.
pub const DISPATCH_MARK: &str = "ShaderName : ";

/// Returns whether a file is a log. Old versions of HIP, such as 5.2, append no pid.
pub fn is_log(file_name: &OsStr) -> bool {
    file_name == FILE_STEM || pid_of(file_name).is_some()
}

/// Returns the process whose log has this file name.
pub fn pid_of(file_name: &OsStr) -> Option<u32> {
    let rest = file_name.to_str()?.strip_prefix(FILE_STEM)?;
    rest.strip_prefix('_')?.parse().ok()
}

/// Returns the name of the kernel that a line says was dispatched, without its scope, template
/// arguments and parameters. Those are spelt by whichever demangler HIP has, if it has one.
pub fn dispatched(line: &str) -> Option<String> {
    let (_, signature) = line.split_once(DISPATCH_MARK)?;
    let signature = signature.replace("(anonymous namespace)", "");
    let scoped = signature.split(['<', '(', '[', ',']).next()?.trim();
    let name = scoped.rsplit([' ', ':']).next()?;
    let name = name.strip_suffix(".kd").unwrap_or(name);
    (!name.is_empty()).then(|| name.to_owned())
}

/// Returns whether `name`, from [`dispatched`], may stand for the kernel whose symbol is `symbol`.
pub fn may_name(name: &str, symbol: &str) -> bool {
    name == symbol
        || (symbol.starts_with("_Z") && symbol.contains(&format!("{}{name}", name.len())))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[test]
    fn a_log_may_have_a_pid_or_none() {
        let names = ["hip-log_7", "hip-log", "hip-log.txt"].map(OsStr::new);
        assert_eq!(names.map(is_log), [true, true, false]);
        assert_eq!(names.map(pid_of), [Some(7), None, None]);
    }

    #[rstest]
    #[case("fill", "fill")]
    #[case("fill.kd", "fill")]
    #[case("_Z4fillPi", "_Z4fillPi")]
    #[case("fill(int*)", "_Z4fillPi")]
    #[case("fill(int*) [clone .kd]", "_Z4fillPi")]
    #[case("fill, device id : 0", "fill")]
    #[case(
        "void a::(anonymous namespace)::fill<b::c, 2>(int*)",
        "_ZN1a12_GLOBAL__N_14fillIN1b1cELi2EEEvPi"
    )]
    fn a_dispatch_is_matched_however_it_is_spelt(#[case] logged: &str, #[case] symbol: &str) {
        let line = format!(":3:rocvirtual.cpp :3028: 17 us: [pid:9] ShaderName : {logged}\n");
        let name = dispatched(&line).unwrap();
        assert!(may_name(&name, symbol), "{name}");
        for other in ["refill", "_Z6refillPi", "_Z5fillsPi"] {
            assert!(!may_name(&name, other), "{other}");
        }
    }
}
