//! What a runtime and its symbolizer say to each other, and what a stand-in says to the service.

use std::ffi::OsString;
use std::io::{self, BufRead, Write};
use std::os::unix::ffi::OsStringExt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::binary::FileIdentity;

/// Far more than a path, or than the names of an address with all its inlined frames.
const MAX_MESSAGE_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Subject {
    Code,
    Data,
    Frame,
}

impl Subject {
    const ALL: [Self; 3] = [Self::Code, Self::Data, Self::Frame];

    fn word(self) -> &'static str {
        match self {
            Self::Code => "CODE",
            Self::Data => "DATA",
            Self::Frame => "FRAME",
        }
    }

    /// What llvm-symbolizer answers when it knows nothing.
    pub fn unknown(self) -> &'static [u8] {
        match self {
            Self::Code => b"??\n??:0:0\n\n",
            Self::Data => b"??\n0 0\n??:0\n\n",
            Self::Frame => b"??\n\n",
        }
    }
}

/// `CODE "MODULE" 0xOFFSET`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Request {
    pub subject: Subject,
    pub module: OsString,
    pub offset: u64,
}

impl Request {
    /// `None` at the end. The runtimes escape nothing, so a module's name may hold quotes and span lines.
    pub fn read(input: &mut impl BufRead) -> io::Result<Option<Self>> {
        let (mut input, mut text) = (io::Read::take(input, MAX_MESSAGE_BYTES), Vec::new());
        while input.read_until(b'\n', &mut text)? > 0 {
            let opens =
                |subject: &Subject| text.starts_with(format!("{} \"", subject.word()).as_bytes());
            let subject = Subject::ALL
                .into_iter()
                .find(opens)
                .ok_or(io::ErrorKind::InvalidData)?;
            if let Some((module, offset)) = module_and_offset(&text[subject.word().len() + 2..]) {
                return Ok(Some(Self {
                    subject,
                    module: OsString::from_vec(module.into()),
                    offset,
                }));
            }
        }
        Ok(None)
    }

    /// `None` if llvm-symbolizer, which has no escapes either, cannot be told this module's name.
    pub fn line(&self) -> Option<Vec<u8>> {
        let module = self.module.as_encoded_bytes();
        let quote = [b'"', b'\'']
            .into_iter()
            .find(|quote| !module.contains(quote))?;
        let end = format!(" {:#x}\n", self.offset);
        let is_one_line = !module.contains(&b'\n') && !module.contains(&b'\r');
        is_one_line.then(|| {
            [
                self.subject.word().as_bytes(),
                &[b' ', quote],
                module,
                &[quote],
                end.as_bytes(),
            ]
            .concat()
        })
    }
}

fn module_and_offset(text: &[u8]) -> Option<(&[u8], u64)> {
    let (module, rest) = text.split_at(memchr::memmem::rfind(text, b"\" 0x")?);
    let digits = std::str::from_utf8(rest[4..].strip_suffix(b"\n")?).ok()?;
    Some((module, u64::from_str_radix(digits, 16).ok()?))
}

/// Lines up to an empty one. A symbolizer that ends sooner has given no answer.
pub fn read_answer(input: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let (mut input, mut answer) = (io::Read::take(input, MAX_MESSAGE_BYTES), Vec::new());
    while !answer.ends_with(b"\n\n") {
        if input.read_until(b'\n', &mut answer)? == 0 {
            return Err(io::Error::new(
                io::ErrorKind::UnexpectedEof,
                "it ended without an answer",
            ));
        }
    }
    Ok(answer)
}

/// A stand-in's first message: all that an answer depends on, besides the request.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Recipe {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    /// Those for which `shapes_answers` holds.
    pub variables: Vec<(OsString, OsString)>,
}

pub fn shapes_answers(variable: &OsString) -> bool {
    ["LLVM_SYMBOLIZER_", "DEBUGINFOD_"]
        .iter()
        .any(|start| variable.as_encoded_bytes().starts_with(start.as_bytes()))
}

/// Each later message. The service replies with an answer, or with `DECLINED`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Question {
    /// With an absolute path.
    pub request: Request,
    /// The path may lead the service elsewhere, as `/proc/self` or a container's would.
    pub file: FileIdentity,
}

pub const DECLINED: &[u8] = b"\n\n";

pub fn send(output: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    output.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

pub fn receive<T: DeserializeOwned>(input: &mut impl BufRead) -> io::Result<T> {
    let mut line = Vec::new();
    io::Read::take(input, MAX_MESSAGE_BYTES).read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_module_name_is_read_whole(modules in prop::collection::vec("[a\"' \n\\\\é/]{0,12}", 1..4), offset: u64) {
            let text: String = modules.iter().map(|module| format!("DATA \"{module}\" {offset:#x}\n")).collect();
            let mut input = text.as_bytes();
            for module in modules {
                let expected = Request { subject: Subject::Data, module: module.into(), offset };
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

    #[test]
    fn a_name_gets_the_quotes_that_it_lacks() {
        let line = |module: &str| {
            Request {
                subject: Subject::Code,
                module: module.into(),
                offset: 31,
            }
            .line()
        };
        assert_eq!(line("/it's").unwrap(), b"CODE \"/it's\" 0x1f\n");
        assert_eq!(line("/a\"b").unwrap(), b"CODE '/a\"b' 0x1f\n");
        assert_eq!((line("/'\""), line("/a\nb")), (None, None));
    }
}
