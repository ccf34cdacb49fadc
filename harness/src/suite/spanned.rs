//! A value with its place in the suite file.
//!
//! The YAML reader has such a type too, but only one of our own can have a JSON Schema.

use std::borrow::Cow;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};
use serde_saphyr::Location;

/// A [`Placed`] value in a box.
///
/// Most keys of most tests are absent, and without the box each would still take the memory of its
/// two locations.
#[derive(Clone, Debug)]
pub struct Spanned<T>(Box<Placed<T>>);

/// A value, and where the file has it.
#[derive(Clone, Debug)]
pub struct Placed<T> {
    pub value: T,
    /// Where it is used, which for an alias is not where it is `defined`.
    pub referenced: Location,
    pub defined: Location,
}

impl<T> Spanned<T> {
    pub fn new(value: T, referenced: Location, defined: Location) -> Self {
        Self(Box::new(Placed {
            value,
            referenced,
            defined,
        }))
    }

    /// Another value in the same place.
    pub fn with_value<U>(&self, value: U) -> Spanned<U> {
        Spanned::new(value, self.referenced, self.defined)
    }

    pub fn into_value(self) -> T {
        self.0.value
    }
}

impl<T> Deref for Spanned<T> {
    type Target = Placed<T>;

    fn deref(&self) -> &Placed<T> {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Spanned<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let read = serde_saphyr::Spanned::deserialize(deserializer)?;
        Ok(Self::new(read.value, read.referenced, read.defined))
    }
}

impl<T: JsonSchema> JsonSchema for Spanned<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    /// Wherever text is wanted, a number or a boolean is taken as it was typed.
    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        if T::schema_id() == String::schema_id() {
            json_schema!({ "type": ["string", "number", "boolean"] })
        } else if T::schema_id() == Option::<String>::schema_id() {
            json_schema!({ "type": ["string", "number", "boolean", "null"] })
        } else {
            generator.subschema_for::<T>()
        }
    }
}
