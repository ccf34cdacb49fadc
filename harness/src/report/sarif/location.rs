//! Turns paths and frames into SARIF's locations. Paths below the folder `here` become relative.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::detail::Detail;
use crate::finding::Frame;
use crate::report::paths;

/// The base of relative paths, which stands for `here`.
const SOURCE_ROOT: &str = "%SRCROOT%";
/// No file has a longer path.
const MAX_PATH_BYTES: usize = 4096;
/// The bytes that are percent-encoded. The colon is among them, because it would turn the start
/// of a relative path into a scheme.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// Says which folder relative paths start at. Only an absolute path can say that.
pub fn base_ids(here: &str) -> Option<Value> {
    if !here.starts_with('/') {
        return None;
    }
    let uri = format!("file://{}/", encode(here.trim_end_matches('/')));
    Some(json!({ SOURCE_ROOT: { "uri": uri } }))
}

/// The frame's source line or else its module, if it knows either.
pub fn physical(frame: &Frame, here: &str) -> Option<Value> {
    if !frame.file.is_empty() {
        Some(in_file(&frame.file, frame.line, frame.column, here))
    } else if !frame.module.is_empty() {
        Some(whole_file(&frame.module, here))
    } else {
        None
    }
}

/// Makes a location with as much as the frame knows, which may be nothing.
pub fn of_frame(frame: &Frame, here: &str, detail: Detail) -> Value {
    let mut location = json!({});
    if let Some(place) = physical(frame, here) {
        location["physicalLocation"] = place;
    }
    if !frame.function.is_empty() {
        let name = detail.cut(&frame.function);
        let function = json!({ "fullyQualifiedName": name, "kind": "function" });
        location["logicalLocations"] = json!([function]);
    }
    location
}

/// Makes a physical location without a region.
pub fn whole_file(path: &str, here: &str) -> Value {
    let encoded = encode(&paths::resolved_relative(path, here));
    let artifact = if encoded.starts_with('/') {
        json!({ "uri": format!("file://{encoded}") })
    } else {
        json!({ "uri": encoded, "uriBaseId": SOURCE_ROOT })
    };
    json!({ "artifactLocation": artifact })
}

/// Makes a physical location within a file. A line or column of 0 is not known, and is left out.
fn in_file(path: &str, line: u32, column: u32, here: &str) -> Value {
    let mut location = whole_file(path, here);
    if line > 0 {
        location["region"] = json!({ "startLine": line });
        if column > 0 {
            location["region"]["startColumn"] = column.into();
        }
    }
    location
}

fn encode(path: &str) -> String {
    let path = &path[..path.floor_char_boundary(MAX_PATH_BYTES)];
    utf8_percent_encode(path, ENCODED).to_string()
}
