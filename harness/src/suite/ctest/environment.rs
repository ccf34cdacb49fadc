//! Works out what the properties ENVIRONMENT and ENVIRONMENT_MODIFICATION do to the environment.

use std::ffi::{OsStr, OsString};

use indexmap::IndexMap;

use super::listing::Properties;

/// The new value of each variable that changes. `None` removes the variable.
type Changes = IndexMap<String, Option<OsString>>;

/// An entry of ENVIRONMENT_MODIFICATION that ctest would refuse too.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("its ENVIRONMENT_MODIFICATION `{0}` is not NAME=OPERATION:VALUE")]
pub struct InvalidModification(String);

/// What an append or a prepend starts from, if it follows an `unset` of its variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AfterUnset {
    /// The value from before the first modification, as up to ctest 4.3.
    Original,
    Nothing,
}

impl AfterUnset {
    /// Reads what `ctest --version` prints, which begins like "ctest version 3.25.1".
    pub fn in_version(banner: &str) -> Self {
        let (_, version) = banner.split_once("version ").unwrap_or_default();
        let numbers = version
            .split('.')
            .map_while(|number| number.parse::<u32>().ok());
        if numbers.ge([4, 4]) {
            Self::Nothing
        } else {
            Self::Original
        }
    }
}

/// `inherited` looks up a variable in the environment that the test would otherwise get.
pub fn changes(
    properties: &Properties,
    after_unset: AfterUnset,
    inherited: &dyn Fn(&str) -> Option<OsString>,
) -> Result<Changes, InvalidModification> {
    let assigned = assignments(&properties.environment);
    let mut changes = assigned.clone();
    for entry in &properties.environment_modification {
        let Some(Modification {
            name,
            operation,
            value,
        }) = Modification::parse(entry)
        else {
            return Err(InvalidModification(entry.clone()));
        };
        let original = match assigned.get(name) {
            Some(value) => value.clone(),
            None => inherited(name),
        };
        let new = match operation {
            Operation::Set => Some(value.into()),
            Operation::Unset => None,
            Operation::Reset => original,
            Operation::Extend { end, separator } => {
                let current = match changes.get(name) {
                    Some(Some(current)) => Some(current.clone()),
                    Some(None) if after_unset == AfterUnset::Nothing => None,
                    _ => original,
                };
                Some(extended(current.unwrap_or_default(), end, separator, value))
            }
        };
        changes.insert(name.into(), new);
    }
    Ok(changes)
}

/// Reads ENVIRONMENT, in which a name without `=` removes the variable.
fn assignments(entries: &[String]) -> Changes {
    let mut assigned = Changes::new();
    for entry in entries {
        let (name, value) = match entry.split_once('=') {
            Some((name, value)) => (name, Some(value.into())),
            None => (entry.as_str(), None),
        };
        if !name.is_empty() {
            assigned.insert(name.into(), value);
        }
    }
    assigned
}

/// One `NAME=OPERATION:VALUE`.
struct Modification<'a> {
    name: &'a str,
    operation: Operation,
    value: &'a str,
}

impl<'a> Modification<'a> {
    fn parse(entry: &'a str) -> Option<Self> {
        let (name, rest) = entry.split_once('=')?;
        let (operation, value) = rest.split_once(':')?;
        if name.is_empty() {
            return None;
        }
        Some(Self {
            name,
            operation: Operation::parse(operation)?,
            value,
        })
    }
}

enum Operation {
    Set,
    Unset,
    /// Goes back to the value from before the first modification.
    Reset,
    Extend {
        end: End,
        separator: &'static str,
    },
}

enum End {
    Front,
    Back,
}

impl Operation {
    fn parse(word: &str) -> Option<Self> {
        let extend = |end, separator| Some(Self::Extend { end, separator });
        match word {
            "set" => Some(Self::Set),
            "unset" => Some(Self::Unset),
            "reset" => Some(Self::Reset),
            "string_prepend" => extend(End::Front, ""),
            "string_append" => extend(End::Back, ""),
            "path_list_prepend" => extend(End::Front, ":"),
            "path_list_append" => extend(End::Back, ":"),
            "cmake_list_prepend" => extend(End::Front, ";"),
            "cmake_list_append" => extend(End::Back, ";"),
            _ => None,
        }
    }
}

fn extended(current: OsString, end: End, separator: &str, value: &str) -> OsString {
    if current.is_empty() {
        return value.into();
    }
    let pieces = match end {
        End::Front => [value.into(), current],
        End::Back => [current, value.into()],
    };
    pieces.join(OsStr::new(separator))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::option;
    use proptest::prelude::*;
    use rstest::rstest;

    use super::*;

    /// A model of a path list, which holds its items apart until the end.
    fn modelled(
        original: Option<&str>,
        after_unset: AfterUnset,
        steps: &[(String, String)],
    ) -> Option<OsString> {
        let mut list = Vec::from_iter(original);
        for (operation, value) in steps {
            if list.is_empty() && after_unset == AfterUnset::Original {
                list = Vec::from_iter(original);
            }
            match operation.as_str() {
                "set" => list = vec![value],
                "reset" => list = Vec::from_iter(original),
                "unset" => list.clear(),
                "path_list_append" => list.push(value),
                _ => list.insert(0, value),
            }
        }
        if list.is_empty() {
            None
        } else {
            Some(list.join(":").into())
        }
    }

    #[rstest]
    #[case("ctest version 3.25.1\n\nCMake suite", AfterUnset::Original)]
    #[case("ctest3 version 3.31.6", AfterUnset::Original)]
    #[case("ctest version 4.3.4", AfterUnset::Original)]
    #[case("ctest version 4.4.0-rc1", AfterUnset::Nothing)]
    #[case("ctest version 4.10.2", AfterUnset::Nothing)]
    #[case("ctest version 5.0.0", AfterUnset::Nothing)]
    fn the_version_says_what_unset_leaves(#[case] banner: &str, #[case] expected: AfterUnset) {
        assert_eq!(AfterUnset::in_version(banner), expected);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_modified_variable_is_the_list_that_its_operations_build(
            assigned in option::of("[a=]{1,2}"),
            inherited in option::of("[b]{1,2}"),
            steps in vec(("set|reset|unset|path_list_(append|prepend)", "[c:=]{1,3}"), 1..6),
            after_unset in prop_oneof![Just(AfterUnset::Original), Just(AfterUnset::Nothing)],
        ) {
            let mut properties = Properties::default();
            if let Some(value) = &assigned {
                properties.environment.push(format!("V={value}"));
            }
            for (operation, value) in &steps {
                properties.environment_modification.push(format!("V={operation}:{value}"));
            }
            let original = assigned.as_deref().or(inherited.as_deref());
            let expected = Changes::from([("V".into(), modelled(original, after_unset, &steps))]);
            let inherit = |_: &str| inherited.as_ref().map(Into::into);
            let found = changes(&properties, after_unset, &inherit);
            prop_assert_eq!(found, Ok(expected));
        }
    }
}
