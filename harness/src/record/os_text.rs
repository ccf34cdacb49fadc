//! A path or an argument in a stored request.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// Text from the operating system. It is stored as a string where it is UTF-8, and else as bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct OsText(OsString);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Text(String),
    Bytes(Vec<u8>),
}

impl OsText {
    pub fn new(text: impl Into<OsString>) -> Self {
        Self(text.into())
    }

    pub fn as_os_str(&self) -> &OsStr {
        &self.0
    }

    pub fn as_path(&self) -> &Path {
        Path::new(&self.0)
    }
}

impl AsRef<OsStr> for OsText {
    fn as_ref(&self) -> &OsStr {
        &self.0
    }
}

impl From<Stored> for OsText {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Text(text) => Self(text.into()),
            Stored::Bytes(bytes) => Self(OsString::from_vec(bytes)),
        }
    }
}

impl From<OsText> for Stored {
    fn from(text: OsText) -> Self {
        match text.0.into_string() {
            Ok(text) => Self::Text(text),
            Err(other) => Self::Bytes(other.into_vec()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_are_read_back() {
        let texts = [
            OsText::new("café"),
            OsText::new(OsString::from_vec(b"\xe9".to_vec())),
        ];
        let stored = serde_json::to_string(&texts).unwrap();
        assert_eq!(stored, r#"["café",[233]]"#);
        assert_eq!(serde_json::from_str::<Vec<OsText>>(&stored).unwrap(), texts);
    }
}
