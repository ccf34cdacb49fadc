//! Looks up names in real programs.

mod files;
mod runtimes;

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::finding::Frame;

/// One line for each frame, with its parts between tabs.
const OPTIONS: &str = "stack_trace_format='frame\t%m\t%o\t%f\t%s\t%l\t%c':fast_unwind_on_malloc=0";

/// A folder with the sources, in which `app` is built.
struct Project(TempDir);

impl Project {
    /// Runs the shell command `build`.
    fn build(build: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let sources = folder.path().join("src");
        std::fs::create_dir(&sources).unwrap();
        std::fs::write(sources.join("leaks.c"), include_str!("leaks.c")).unwrap();
        std::fs::write(sources.join("leaks.cpp"), include_str!("leaks.cpp")).unwrap();
        let project = Self(folder);
        project.shell(build);
        project
    }

    fn shell(&self, script: &str) {
        let mut command = Command::new("sh");
        let output = command.args(["-ec", script]).current_dir(&self.0).output();
        let output = output.unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    /// Runs the program, and returns the frames that its runtime prints for each call site.
    fn printed_sites(&self) -> Vec<Vec<Frame>> {
        let output = Command::new(Path::new(&self.path("app")))
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("ASAN_OPTIONS", OPTIONS)
            .env("LSAN_OPTIONS", OPTIONS)
            .output()
            .unwrap();
        let log = String::from_utf8(output.stderr).unwrap();
        let frames: Vec<Frame> = log.lines().filter_map(printed_frame).collect();
        assert!(!frames.is_empty(), "{log}");
        let sites = frames.chunk_by(|a, b| a.module == b.module && a.offset == b.offset);
        sites.map(<[Frame]>::to_vec).collect()
    }
}

fn printed_frame(line: &str) -> Option<Frame> {
    let line = line.strip_prefix("frame\t")?.replace("<null>", "");
    let parts: Vec<&str> = line.split('\t').collect();
    Some(Frame {
        module: parts[0].to_owned(),
        offset: u64::from_str_radix(parts[1].trim_start_matches("0x"), 16).unwrap(),
        function: parts[2].to_owned(),
        file: parts[3].to_owned(),
        line: parts[4].parse().unwrap(),
        column: parts[5].parse().unwrap(),
    })
}
