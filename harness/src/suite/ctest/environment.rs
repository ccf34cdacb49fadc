//! ENVIRONMENT and ENVIRONMENT_MODIFICATION.

use std::ffi::{OsStr, OsString};

use indexmap::IndexMap;

use super::listing::Properties;

/// `None` removes the variable.
type Changes = IndexMap<String, Option<OsString>>;

pub fn changes(
    properties: &Properties,
    inherited: &dyn Fn(&str) -> Option<OsString>,
) -> Result<Changes, String> {
    let assignment = |entry: &String| match entry.split_once('=') {
        Some((name, value)) => (name.to_owned(), Some(value.into())),
        None => (entry.clone(), None),
    };
    let assigned: Changes = properties
        .environment
        .iter()
        .map(assignment)
        .filter(|(name, _)| !name.is_empty())
        .collect();
    let mut changes = assigned.clone();
    for entry in &properties.environment_modification {
        let invalid =
            || format!("its ENVIRONMENT_MODIFICATION `{entry}` is not NAME=OPERATION:VALUE");
        let (name, rest) = entry
            .split_once('=')
            .filter(|(name, _)| !name.is_empty())
            .ok_or_else(invalid)?;
        let (operation, value) = rest.split_once(':').ok_or_else(invalid)?;
        let original = assigned
            .get(name)
            .cloned()
            .unwrap_or_else(|| inherited(name));
        let new = match operation {
            "set" => Some(value.into()),
            "unset" => None,
            "reset" => original,
            _ => {
                // After `unset`, ctest extends the original value rather than an empty one.
                let old = changes
                    .get(name)
                    .cloned()
                    .flatten()
                    .or(original)
                    .unwrap_or_default();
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_modified_variable_is_the_list_that_its_operations_build(
            assigned in prop::option::of("[a=]{1,2}"),
            inherited in prop::option::of("[b]{1,2}"),
            steps in prop::collection::vec(("set|reset|unset|path_list_(append|prepend)", "[c:=]{1,3}"), 1..6),
        ) {
            let original = Vec::from_iter(assigned.as_ref().or(inherited.as_ref()).map(String::as_str));
            let list = steps.iter().fold(original.clone(), |list, (operation, value)| {
                let old = if list.is_empty() { original.clone() } else { list };
                match operation.as_str() {
                    "set" => vec![value],
                    "reset" => original.clone(),
                    "unset" => Vec::new(),
                    "path_list_append" => [old, vec![value]].concat(),
                    _ => [vec![value.as_str()], old].concat(),
                }
            });
            let properties = Properties {
                environment: assigned.iter().map(|value| format!("V={value}")).collect(),
                environment_modification: steps.iter().map(|(operation, value)| format!("V={operation}:{value}")).collect(),
                ..Properties::default()
            };
            let expected = Changes::from([("V".into(), (!list.is_empty()).then(|| list.join(":").into()))]);
            prop_assert_eq!(changes(&properties, &|_| inherited.as_ref().map(Into::into)), Ok(expected));
        }
    }
}
