//! Copies a test's output to disk, and notices when the disk is full.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, OFlag, fcntl};

use super::LaunchFailure;

pub const MAX_OUTPUT_GIB: u64 = 8;
pub const BETWEEN_DISK_LOOKS: Duration = Duration::from_millis(100);
const CHUNK_BYTES: usize = 64 << 10;
/// The last copy is bounded, because a process outside the tree may hold the pipe and keep writing.
const MAX_FINAL_READS: usize = 64;

/// A pipe for the test to write to, and the file that it is copied into.
///
/// The test does not get the file itself, because `echo >/dev/stderr` would truncate it.
pub struct Capture {
    reader: PipeReader,
    writer: PipeWriter,
    file: File,
    chunk: Vec<u8>,
    bytes_read: u64,
    last_disk_look: Instant,
    lacked_disk_space: bool,
    failure: Option<LaunchFailure>,
}

impl Capture {
    pub fn create(path: &Path) -> io::Result<Self> {
        let file = File::create(path)?;
        let (reader, writer) = io::pipe()?;
        fcntl(&reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok(Self {
            reader,
            writer,
            file,
            chunk: vec![0; CHUNK_BYTES],
            bytes_read: 0,
            last_disk_look: Instant::now(),
            lacked_disk_space: false,
            failure: None,
        })
    }

    /// Returns a descriptor for the test's stdout and stderr.
    pub fn writer(&self) -> io::Result<OwnedFd> {
        Ok(self.writer.try_clone()?.into())
    }

    pub fn lacked_disk_space(&self) -> bool {
        self.lacked_disk_space
    }

    /// Returns the first reason for which some output was not kept.
    pub fn failure(&self) -> Option<&LaunchFailure> {
        self.failure.as_ref()
    }

    /// Copies one chunk without waiting for it. Returns it, or nothing if the pipe was empty.
    pub fn copy_chunk(&mut self) -> &[u8] {
        let Ok(length @ 1..) = self.reader.read(&mut self.chunk) else {
            return &[];
        };
        self.bytes_read += length as u64;
        if self.bytes_read > MAX_OUTPUT_GIB << 30 {
            self.failure.get_or_insert(LaunchFailure::OutputOverLimit);
        } else if let Err(error) = self.file.write_all(&self.chunk[..length]) {
            self.lacked_disk_space = true;
            self.failure
                .get_or_insert_with(|| LaunchFailure::OutputNotSaved(error.to_string()));
        }
        &self.chunk[..length]
    }

    /// Copies what the pipe still holds after the test's processes have gone.
    pub fn copy_rest(&mut self) {
        for _ in 0..MAX_FINAL_READS {
            if self.copy_chunk().is_empty() {
                break;
            }
        }
    }

    /// Notes whether the disk is full, unless the last look was recent.
    ///
    /// A static runtime loses a report to a full disk where the probe cannot see it.
    pub fn look_at_disk(&mut self) {
        if self.last_disk_look.elapsed() < BETWEEN_DISK_LOOKS {
            return;
        }
        self.last_disk_look = Instant::now();
        let Ok(disk) = nix::sys::statvfs::fstatvfs(&self.file) else {
            return;
        };
        let free_blocks = if nix::unistd::geteuid().is_root() {
            disk.blocks_free()
        } else {
            disk.blocks_available()
        };
        // Some file systems give no figures at all.
        if disk.blocks() > 0 && free_blocks == 0 {
            self.lacked_disk_space = true;
        }
    }
}

impl AsFd for Capture {
    /// The descriptor is readable when there is output to copy.
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}
