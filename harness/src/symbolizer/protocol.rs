//! What a runtime and its symbolizer say to each other, and what a stand-in says to the service.
//!
//! A runtime writes a [`Request`] and reads an answer, which is lines up to an empty one. A
//! stand-in sends the service one [`Recipe`] and then [`Question`]s, each as a line of JSON, and
//! reads the same kind of answer.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufRead, Read, Write};
use std::os::unix::ffi::OsStrExt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::binary::FileIdentity;

/// This is far more than a path takes, or the names of an address with all its inlined frames.
const MAX_MESSAGE_BYTES: u64 = 16 << 20;

/// The service sends this in the place of an answer when the stand-in must help itself.
pub const DECLINED: &[u8] = b"\n\n";

/// What a request asks about an address.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Subject {
    /// The function and source line that it belongs to.
    Code,
    /// The global variable that lies there.
    Data,
    /// The local variables of the function that it belongs to.
    Frame,
}

impl Subject {
    /// Returns what llvm-symbolizer answers when it knows nothing.
    pub fn unknown(self) -> &'static [u8] {
        match self {
            Self::Code => b"??\n??:0:0\n\n",
            Self::Data => b"??\n0 0\n??:0\n\n",
            Self::Frame => b"??\n\n",
        }
    }
}

/// A question about one address, which is written as `CODE "MODULE" 0xOFFSET`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Request {
    pub subject: Subject,
    pub module: OsString,
    pub offset: u64,
}

impl Request {
    /// Reads a runtime's next request. Returns `None` at the end of the input.
    ///
    /// The runtimes escape nothing, so a module's name may hold quotes and span lines.
    pub fn read(input: &mut impl BufRead) -> io::Result<Option<Self>> {
        let mut limited = input.take(MAX_MESSAGE_BYTES);
        let mut text = Vec::new();
        while limited.read_until(b'\n', &mut text)? > 0 {
            let (subject, rest) = split_subject(&text).ok_or(io::ErrorKind::InvalidData)?;
            if let Some((module, offset)) = split_offset(rest) {
                return Ok(Some(Self {
                    subject,
                    module: OsStr::from_bytes(module).into(),
                    offset,
                }));
            }
        }
        Ok(None)
    }

    /// Words the request for llvm-symbolizer, which has no escapes either. Returns `None` if it
    /// cannot be told this module's name.
    pub fn line(&self) -> Option<Vec<u8>> {
        let module = self.module.as_bytes();
        if module.contains(&b'\n') || module.contains(&b'\r') {
            return None;
        }
        let quote = [b'"', b'\'']
            .into_iter()
            .find(|quote| !module.contains(quote))?;
        let mut line = format!("{} ", self.subject).into_bytes();
        line.push(quote);
        line.extend(module);
        line.push(quote);
        line.extend(format!(" {:#x}\n", self.offset).as_bytes());
        Some(line)
    }
}

/// Returns a request's subject, and what follows its opening quote.
fn split_subject(text: &[u8]) -> Option<(Subject, &[u8])> {
    let (word, rest) = text.split_at(memchr::memchr(b' ', text)?);
    let subject = str::from_utf8(word).ok()?.parse().ok()?;
    Some((subject, rest.strip_prefix(b" \"")?))
}

/// Returns what precedes a request's closing quote, and its offset, if the request is complete.
fn split_offset(text: &[u8]) -> Option<(&[u8], u64)> {
    const BETWEEN: &[u8] = b"\" 0x";

    let (module, rest) = text.split_at(memchr::memmem::rfind(text, BETWEEN)?);
    let digits = rest.strip_prefix(BETWEEN)?.strip_suffix(b"\n")?;
    let offset = u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?;
    Some((module, offset))
}

/// Reads lines up to an empty one. It is an error if the input ends sooner.
pub fn read_answer(input: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut limited = input.take(MAX_MESSAGE_BYTES);
    let mut answer = Vec::new();
    while !answer.ends_with(b"\n\n") {
        if limited.read_until(b'\n', &mut answer)? == 0 {
            let message = "it ended without an answer";
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, message));
        }
    }
    Ok(answer)
}

/// How to start a symbolizer, which is all that an answer depends on besides the request.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Recipe {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    /// What [`variables_that_shape_answers`] returned in the stand-in.
    pub variables: Vec<(OsString, OsString)>,
}

/// Lists the variables of this process that would change what llvm-symbolizer answers.
pub fn variables_that_shape_answers() -> Vec<(OsString, OsString)> {
    let mut variables = Vec::new();
    for (name, value) in std::env::vars_os() {
        let bytes = name.as_bytes();
        if bytes.starts_with(b"LLVM_SYMBOLIZER_") || bytes.starts_with(b"DEBUGINFOD_") {
            variables.push((name, value));
        }
    }
    variables
}

/// A request as a stand-in passes it on. The service replies with an answer, or with [`DECLINED`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Question {
    /// Its module's path is absolute.
    pub request: Request,
    /// The file that the stand-in sees there. The path may lead the service elsewhere, as one in
    /// `/proc/self` or in a container would.
    pub file: FileIdentity,
}

pub fn send(output: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let line = serde_json::to_string(message)? + "\n";
    output.write_all(line.as_bytes())
}

pub fn receive<T: DeserializeOwned>(input: &mut impl BufRead) -> io::Result<T> {
    let mut line = Vec::new();
    input.take(MAX_MESSAGE_BYTES).read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_module_name_is_read_whole(
            modules in prop::collection::vec("[a\"' \n\\\\é/]{0,12}", 1..4),
            offset: u64,
        ) {
            let mut text = String::new();
            for module in &modules {
                text += &format!("DATA \"{module}\" {offset:#x}\n");
            }
            let mut input = text.as_bytes();
            for module in modules {
                let expected = Request {
                    subject: Subject::Data,
                    module: module.into(),
                    offset,
                };
                prop_assert_eq!(Request::read(&mut input).unwrap(), Some(expected));
            }
            prop_assert_eq!(Request::read(&mut input).unwrap(), None);
        }

        #[test]
        fn an_answer_is_whole_or_an_error(text in "[a\n]{0,12}") {
            let expected = text.find("\n\n").map(|end| text.as_bytes()[..end + 2].to_vec());
            prop_assert_eq!(read_answer(&mut text.as_bytes()).ok(), expected);
        }
    }

    fn line_for(module: &str) -> Option<Vec<u8>> {
        let request = Request {
            subject: Subject::Code,
            module: module.into(),
            offset: 31,
        };
        request.line()
    }

    #[test]
    fn a_name_gets_the_quotes_that_it_lacks() {
        assert_eq!(line_for("/it's").unwrap(), b"CODE \"/it's\" 0x1f\n");
        assert_eq!(line_for("/a\"b").unwrap(), b"CODE '/a\"b' 0x1f\n");
        assert_eq!(line_for("/'\""), None);
        assert_eq!(line_for("/a\nb"), None);
    }
}
