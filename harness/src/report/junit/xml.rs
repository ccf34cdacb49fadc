//! Writes indented XML that is well-formed whatever text it is given.

use std::io::{self, Write};

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesEnd, BytesStart, BytesText, Event};

use crate::text;

const MAX_ATTRIBUTE_CHARACTERS: usize = 2000;

/// The name and the value of an attribute.
pub type Attribute<'a> = (&'a str, &'a str);

/// An XML document while it is being written.
pub struct Xml<'a> {
    writer: Writer<&'a mut dyn Write>,
}

impl<'a> Xml<'a> {
    /// Writes the declaration.
    pub fn begin(out: &'a mut dyn Write) -> io::Result<Self> {
        let mut writer = Writer::new_with_indent(out, ' ', 2);
        writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
        Ok(Self { writer })
    }

    /// Starts an element, whose children follow until [`Self::close`].
    pub fn open(&mut self, tag: &str, attributes: &[Attribute<'_>]) -> io::Result<()> {
        self.writer
            .write_event(Event::Start(start_tag(tag, attributes)))
    }

    pub fn close(&mut self, tag: &str) -> io::Result<()> {
        self.writer.write_event(Event::End(BytesEnd::new(tag)))
    }

    /// Writes an element without content.
    pub fn empty(&mut self, tag: &str, attributes: &[Attribute<'_>]) -> io::Result<()> {
        self.writer
            .write_event(Event::Empty(start_tag(tag, attributes)))
    }

    /// Writes an element that holds only text, which is never cut.
    pub fn with_text(
        &mut self,
        tag: &str,
        attributes: &[Attribute<'_>],
        content: &str,
    ) -> io::Result<()> {
        self.open(tag, attributes)?;
        let printable = text::printable(content);
        self.writer
            .write_event(Event::Text(BytesText::new(&printable)))?;
        self.close(tag)
    }

    /// Ends the last line.
    pub fn finish(self) -> io::Result<()> {
        self.writer.into_inner().write_all(b"\n")
    }
}

fn start_tag<'a>(tag: &'a str, attributes: &[Attribute<'_>]) -> BytesStart<'a> {
    let mut start = BytesStart::new(tag);
    for &(name, value) in attributes {
        let line = text::one_line(value, MAX_ATTRIBUTE_CHARACTERS);
        start.push_attribute((name, line.as_str()));
    }
    start
}
