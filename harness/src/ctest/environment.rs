//! ENVIRONMENT and ENVIRONMENT_MODIFICATION.

use std::ffi::{OsStr, OsString};

use indexmap::IndexMap;

use super::listing::Properties;

/// `None` removes the variable.
type Changes = IndexMap<String, Option<OsString>>;

pub fn changes(properties: &Properties, inherited: &dyn Fn(&str) -> Option<OsString>) -> Result<Changes, String> {
    let assignment = |entry: &String| match entry.split_once('=') {
        Some((name, value)) => (name.to_owned(), Some(value.into())),
        None => (entry.clone(), None),
    };
    let assigned: Changes =
        properties.environment.iter().map(assignment).filter(|(name, _)| !name.is_empty()).collect();
    let mut changes = assigned.clone();
    for entry in &properties.environment_modification {
        let invalid = || format!("its ENVIRONMENT_MODIFICATION `{entry}` is not NAME=OPERATION:VALUE");
        let (name, rest) = entry.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or_else(invalid)?;
        let (operation, value) = rest.split_once(':').ok_or_else(invalid)?;
        let original = assigned.get(name).cloned().unwrap_or_else(|| inherited(name));
        let new = match operation {
            "set" => Some(value.into()),
            "unset" => None,
            "reset" => original,
            _ => {
                // After `unset`, ctest extends the original value rather than an empty one.
                let old = changes.get(name).cloned().flatten().or(original).unwrap_or_default();
                Some(extended(old, operation, value).ok_or_else(invalid)?)
            }
        };
        changes.insert(name.into(), new);
    }
    Ok(changes)
}

fn extended(old: OsString, operation: &str, value: &str) -> Option<OsString> {
    let (kind, end) = operation.rsplit_once('_')?;
    let separator = match kind {
        "string" => "",
        "path_list" => ":",
        "cmake_list" => ";",
        _ => return None,
    };
    let separator = OsStr::new(if old.is_empty() { "" } else { separator });
    match end {
        "append" => Some([old, value.into()].join(separator)),
        "prepend" => Some([value.into(), old].join(separator)),
        _ => None,
    }
}
