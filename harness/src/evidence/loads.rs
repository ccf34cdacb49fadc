//! Finds the files behind the relative names of modules, from the probe's events.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use indexmap::{IndexMap, IndexSet};

use crate::protocol::{EVENTS_FILE, Event, EventRecord};
use crate::sys::sync::lock;
use crate::text::base_name;

/// What the processes of one launch have loaded. It reads each event once, however often it is asked.
#[derive(Default)]
pub struct Loads(Mutex<Index>);

#[derive(Default)]
struct Index {
    bytes_read: u64,
    /// For each file name, its absolute paths in order, each with the processes that loaded it.
    by_file_name: HashMap<String, IndexMap<String, IndexSet<u32>>>,
}

impl Loads {
    /// Returns the file that was loaded under the relative `name`, if possible by the process `pid`.
    /// A child has loaded nothing itself, but shares what its parent did.
    pub(super) fn locate(&self, folder: &Path, name: &str, pid: Option<u32>) -> Option<PathBuf> {
        let mut index = lock(&self.0);
        // The test's verdict says so if the file cannot be read.
        let _ = index.catch_up(&folder.join(EVENTS_FILE));
        let ending = format!("/{name}");
        let mut loads: Vec<_> = index.by_file_name.get(base_name(name))?.iter().collect();
        loads.retain(|(path, _)| path.ends_with(&ending));
        loads.sort_by_key(|(_, pids)| !pid.is_some_and(|pid| pids.contains(&pid)));
        let mut paths = loads.into_iter().map(|(path, _)| PathBuf::from(path));
        paths.find(|path| path.is_file())
    }
}

impl Index {
    fn catch_up(&mut self, events: &Path) -> io::Result<()> {
        let mut file = File::open(events)?;
        file.seek(SeekFrom::Start(self.bytes_read))?;
        let mut news = Vec::new();
        file.read_to_end(&mut news)?;
        for piece in news.split_inclusive(|&byte| byte == 0) {
            // A record that is still being written is read the next time.
            let Some(record) = piece.strip_suffix(b"\0").map(EventRecord::parse) else {
                break;
            };
            self.bytes_read += piece.len() as u64;
            if let Event::Module { path } | Event::Dlopen { library: path, .. } = record.event
                && let Some(pid) = record.pid
            {
                let paths = self.by_file_name.entry(base_name(&path).into());
                paths.or_default().entry(path).or_default().insert(pid);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn each_event_is_read_once_and_a_process_finds_its_own_file() {
        let root = tempfile::tempdir().unwrap();
        let [first, second] = ["a", "b"].map(|folder| root.path().join(folder).join("lib.so"));
        for library in [&first, &second] {
            fs::create_dir(library.parent().unwrap()).unwrap();
            fs::write(library, "").unwrap();
        }
        let record = |pid: u32, path: &Path| format!("{pid}\tmodule\t{}\0\n", path.display());
        let events = root.path().join(EVENTS_FILE);
        let loads = Loads::default();
        let locate = |pid| loads.locate(root.path(), "lib.so", Some(pid));

        let (earlier, later) = (record(1, &first), record(2, &second));
        fs::write(&events, format!("{earlier}{}", &later[..12])).unwrap();
        assert_eq!(locate(2).as_ref(), Some(&first));

        // If the first record were read again, it would now be missing.
        let blanked = "x".repeat(earlier.len() - 1);
        fs::write(&events, format!("{blanked}\n{later}")).unwrap();
        assert_eq!([locate(1), locate(2)], [Some(first), Some(second)]);
        assert_eq!(loads.locate(root.path(), "other/lib.so", None), None);
    }
}
