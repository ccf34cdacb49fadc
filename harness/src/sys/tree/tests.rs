//! Shows that no name lets a process hide.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Stdio};

use proptest::prelude::*;

use super::*;

#[test]
fn a_child_is_found_whatever_bytes_its_name_holds() {
    let name = b"a\xff) S 1\n(b";
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join(OsStr::from_bytes(name));
    std::os::unix::fs::symlink("/bin/sh", &program).unwrap();
    let mut child = Command::new(program)
        .args(["-c", "echo; read line"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    // Once it has printed, it has its name.
    child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let pid = Pid::from_raw(child.id().cast_signed());

    let found = descendants().into_iter().find(|process| process.pid == pid);
    let thread_group = pid_in_status(&folder_of(pid), "Tgid");
    child.wait().unwrap();
    assert_eq!(found.unwrap().name, String::from_utf8_lossy(name));
    assert_eq!(thread_group, Some(pid));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_name_lets_a_process_hide_its_parent(
        name in "([()é\n ]|\\) S 1 ){0,5}",
        parent in 1..i32::MAX,
    ) {
        let other_fields = " 0".repeat(48);
        let line = format!("7 ({name}) S {parent}{other_fields}\n");
        let stat: Stat = procfs::FromRead::from_read(line.as_bytes())?;
        prop_assert_eq!(stat.ppid, parent);
        prop_assert_eq!(stat.comm, name);
    }
}
