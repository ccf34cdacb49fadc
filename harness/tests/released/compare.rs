//! Comparisons of released JSON with today's, in which today's may always have more fields.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// Fails unless `today` has every field of `released` with the same value.
///
/// `free` lists the paths that may differ, such as `.run.host` or `.tests[].logs`.
#[track_caller]
pub fn assert_keeps_values(released: &Value, today: &Value, free: &[&str]) {
    let mut changes = Vec::new();
    find_changes(released, today, "", free, &mut changes);
    assert!(changes.is_empty(), "{}", changes.join("\n"));
}

fn find_changes(
    released: &Value,
    today: &Value,
    path: &str,
    free: &[&str],
    changes: &mut Vec<String>,
) {
    if free.contains(&path) {
        return;
    }
    match (released, today) {
        (Value::Object(released), Value::Object(today)) => {
            for (name, value) in released {
                let path = format!("{path}.{name}");
                match today.get(name) {
                    Some(now) => find_changes(value, now, &path, free, changes),
                    None => changes.push(format!("{path} is gone")),
                }
            }
        }
        (Value::Array(released), Value::Array(today)) if released.len() == today.len() => {
            for (value, now) in released.iter().zip(today) {
                find_changes(value, now, &format!("{path}[]"), free, changes);
            }
        }
        _ if released != today => changes.push(format!("{path} was {released}, and is {today}")),
        _ => {}
    }
}

/// The JSON types that occur at each path.
pub type Types = BTreeMap<String, BTreeSet<String>>;

/// Fails unless each path of `released` occurs in `today` with all of its types.
#[track_caller]
pub fn assert_keeps_types(released: &Types, today: &Types) {
    for (path, types) in released {
        let now = today.get(path);
        assert!(
            now.is_some_and(|now| now.is_superset(types)),
            "{path} was {types:?}, and is {now:?}"
        );
    }
}

/// The types of a document's values.
pub fn types_in(document: &Value) -> Types {
    let mut types = Types::new();
    add_value(document, "", &mut types);
    types
}

fn add_value(value: &Value, path: &str, types: &mut Types) {
    let name = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(items) => {
            for item in items {
                add_value(item, &format!("{path}[]"), types);
            }
            "array"
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                // The keys of this map are paths on the machine, not names of fields.
                let is_by_path = path.ends_with(".instrumented_modules");
                let name = if is_by_path { "*" } else { name };
                add_value(field, &format!("{path}.{name}"), types);
            }
            "object"
        }
    };
    types.entry(path.into()).or_default().insert(name.into());
}

/// What a JSON Schema allows at each path, whatever its definitions are called.
#[derive(Default)]
pub struct Allowed {
    pub types: Types,
    /// The members of enumerations.
    pub words: Types,
}

impl Allowed {
    pub fn by(schema: &Value) -> Self {
        let mut allowed = Self::default();
        allowed.add(schema, schema, "");
        allowed
    }

    fn add(&mut self, root: &Value, node: &Value, path: &str) {
        // No released path is nearly this long, and a recursive definition has to end somewhere.
        if path.len() > 100 {
            return;
        }
        if let Some(reference) = node["$ref"].as_str() {
            let definition = root.pointer(reference.trim_start_matches('#')).unwrap();
            self.add(root, definition, path);
        }
        for keyword in ["anyOf", "oneOf", "allOf"] {
            for choice in node[keyword].as_array().into_iter().flatten() {
                self.add(root, choice, path);
            }
        }
        add_strings(&node["type"], path, &mut self.types);
        add_strings(&node["enum"], path, &mut self.words);
        add_strings(&node["const"], path, &mut self.words);
        for (name, property) in node["properties"].as_object().into_iter().flatten() {
            self.add(root, property, &format!("{path}.{name}"));
        }
        for (keyword, step) in [("items", "[]"), ("additionalProperties", ".*")] {
            if node[keyword].is_object() {
                self.add(root, &node[keyword], &format!("{path}{step}"));
            }
        }
    }
}

/// Adds one string, or a list of them.
fn add_strings(value: &Value, path: &str, sets: &mut Types) {
    if let Some(text) = value.as_str() {
        sets.entry(path.into()).or_default().insert(text.into());
    }
    for item in value.as_array().into_iter().flatten() {
        add_strings(item, path, sets);
    }
}
