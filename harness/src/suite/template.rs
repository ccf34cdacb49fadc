//! Text with `${variables}`. A variable's value stays text wherever it lands, even in a shell line.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::sync::Arc;

use super::suite_error::SuiteError;
use super::{Late, Values};
use crate::text;

/// One stretch of a template.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    /// Text as the author wrote it. In a shell line, this is syntax.
    Written(OsString),
    /// The value of one of the suite's own variables, which all its uses share.
    Words(Arc<[Template]>),
    Late(Late),
}

/// A text from a suite, in which only the late variables are still to be filled in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Template(Vec<Part>);

impl Template {
    /// A template without variables, whatever `text` holds.
    pub fn literal(text: impl Into<OsString>) -> Self {
        Self(vec![Part::Written(text.into())])
    }

    /// Reads `text`, and asks `lookup` what each variable's name stands for.
    pub(super) fn parse(
        text: &str,
        mut lookup: impl FnMut(&str) -> Result<Part, SuiteError>,
    ) -> Result<Self, SuiteError> {
        if text.contains('\0') {
            return Err(SuiteError::Nul);
        }
        let mut template = Self::default();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("${") {
            // `$${` stands for a literal `${`.
            if let Some(unescaped) = before.strip_suffix('$') {
                template.push_written(&format!("{unescaped}${{"));
                rest = after;
                continue;
            }
            let (name, after_name) = after.split_once('}').ok_or(SuiteError::UnclosedVariable)?;
            template.push_written(before);
            template.0.push(lookup(name.trim())?);
            rest = after_name;
        }
        template.push_written(rest);
        template.0.shrink_to_fit();
        Ok(template)
    }

    fn push_written(&mut self, text: &str) {
        if !text.is_empty() {
            self.0.push(Part::Written(text.into()));
        }
    }

    /// Roughly the bytes that it expands to.
    pub fn size(&self) -> usize {
        1 + self.0.iter().map(Part::size).sum::<usize>()
    }

    /// Roughly the memory that it would take if no variable were shared.
    pub fn weight(&self) -> usize {
        size_of::<Self>() + self.0.iter().map(Part::weight).sum::<usize>()
    }

    /// How many variables lie within each other.
    pub fn depth(&self) -> usize {
        self.0.iter().map(Part::depth).max().unwrap_or(0)
    }

    /// The late variables that it uses, also by way of the suite's own.
    pub fn late_variables(&self) -> Vec<&Late> {
        let mut found = Vec::new();
        for part in &self.0 {
            match part {
                Part::Written(_) => {}
                Part::Words(words) => found.extend(words.iter().flat_map(Self::late_variables)),
                Part::Late(late) => found.push(late),
            }
        }
        found
    }

    /// Expands to one word, in which a list's items are joined by blanks.
    pub fn text<E>(&self, values: Values<'_, E>) -> Result<OsString, E> {
        let mut text = OsString::new();
        for part in &self.0 {
            text.push(part.words(values)?.join(OsStr::new(" ")));
        }
        Ok(text)
    }

    /// Expands to words. A list variable that stands alone gives one word per item.
    pub fn words<E>(&self, values: Values<'_, E>) -> Result<Vec<OsString>, E> {
        match self.0.as_slice() {
            [only] => only.words(values),
            _ => Ok(vec![self.text(values)?]),
        }
    }

    /// The words of all `templates`, one after the other.
    pub fn all_words<E>(templates: &[Self], values: Values<'_, E>) -> Result<Vec<OsString>, E> {
        let mut words = Vec::new();
        for template in templates {
            words.extend(template.words(values)?);
        }
        Ok(words)
    }

    /// Expands to a script for `sh -c`. Values that the shell could misread go in shell variables.
    pub fn shell_script<E>(&self, values: Values<'_, E>) -> Result<OsString, E> {
        let mut assignments = Vec::new();
        let mut script = Vec::new();
        let mut quote = Quote::None;
        for (part_index, part) in self.0.iter().enumerate() {
            if let Part::Written(written) = part {
                quote = quote.after(written.as_bytes());
                script.extend(written.as_bytes());
                continue;
            }
            // `${pid}` is only a placeholder so far, and the number that replaces it is plain.
            let is_pid = *part == Part::Late(Late::Pid);
            for (word_index, word) in part.words(values)?.iter().enumerate() {
                if word_index > 0 {
                    script.push(b' ');
                }
                if is_pid || text::is_plain_shell_word(&word.to_string_lossy()) {
                    script.extend(word.as_bytes());
                } else {
                    let name = format!("harness_{part_index}_{word_index}");
                    push_assignment(&mut assignments, &name, word);
                    script.extend(quote.reference(&name).bytes());
                }
            }
        }
        Ok(OsString::from_vec([assignments, script].concat()))
    }
}

/// Appends `name='value'; `.
fn push_assignment(script: &mut Vec<u8>, name: &str, value: &OsStr) {
    script.extend(name.bytes());
    script.extend(b"='");
    for &byte in value.as_bytes() {
        if byte == b'\'' {
            script.extend(br"'\''");
        } else {
            script.push(byte);
        }
    }
    script.extend(b"'; ");
}

impl Part {
    fn words<E>(&self, values: Values<'_, E>) -> Result<Vec<OsString>, E> {
        match self {
            Self::Written(text) => Ok(vec![text.clone()]),
            Self::Words(words) => Template::all_words(words, values),
            Self::Late(late) => values(late),
        }
    }

    fn size(&self) -> usize {
        match self {
            Self::Written(text) => text.len(),
            Self::Words(words) => words.iter().map(Template::size).sum(),
            Self::Late(_) => 0,
        }
    }

    fn weight(&self) -> usize {
        let on_the_heap = match self {
            Self::Written(text) => text.len(),
            Self::Words(words) => words.iter().map(Template::weight).sum(),
            Self::Late(Late::Env { name, default }) => {
                name.len() + default.as_ref().map_or(0, String::len)
            }
            Self::Late(_) => 0,
        };
        size_of::<Self>() + on_the_heap
    }

    fn depth(&self) -> usize {
        match self {
            Self::Words(words) => 1 + words.iter().map(Template::depth).max().unwrap_or(0),
            Self::Written(_) | Self::Late(_) => 0,
        }
    }
}

/// What a shell is in the middle of, at some point in a script.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Quote {
    None,
    Single,
    Double,
    Comment,
}

impl Quote {
    /// Where the shell is once it has also read `script`.
    fn after(self, script: &[u8]) -> Self {
        let mut quote = self;
        let mut is_escaped = false;
        for (index, byte) in script.iter().enumerate() {
            if is_escaped {
                is_escaped = false;
                continue;
            }
            let starts_word = index == 0 || script[index - 1].is_ascii_whitespace();
            match (quote, byte) {
                (Self::None | Self::Double, b'\\') => is_escaped = true,
                (Self::None, b'\'') => quote = Self::Single,
                (Self::None, b'"') => quote = Self::Double,
                (Self::None, b'#') if starts_word => quote = Self::Comment,
                (Self::Single, b'\'') | (Self::Double, b'"') | (Self::Comment, b'\n') => {
                    quote = Self::None;
                }
                _ => {}
            }
        }
        quote
    }

    /// How to use a shell variable here, so that its value stays one piece of text.
    fn reference(self, name: &str) -> String {
        match self {
            Self::None | Self::Comment => format!("\"${name}\""),
            Self::Single => format!("'\"${name}\"'"),
            Self::Double => format!("${{{name}}}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::suite::tests::no_values;

    fn variable_of(words: &[&str]) -> Result<Part, SuiteError> {
        Ok(Part::Words(words.iter().map(Template::literal).collect()))
    }

    #[test]
    fn a_value_reaches_the_shell_as_text_inside_any_quotes() {
        let value = "a 'b' \"c\" $(exit 9); *";
        let line = "# it's\nprintf '%s\\n' ${v} '<${v}>' \"<${v}>\" '$${v}'";
        let template = Template::parse(line, |_| variable_of(&[value])).unwrap();
        let script = template.shell_script(&no_values).unwrap();
        let printed = duct::cmd!("sh", "-c", script).read().unwrap();
        assert_eq!(printed, format!("{value}\n<{value}>\n<{value}>\n${{v}}"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn text_and_variables_come_out_in_order(
            pieces in vec((r"([a}é ]|\$[a{]){0,4}", "[a-c]"), 0..4),
        ) {
            let mut written = String::new();
            let mut expected = OsString::new();
            for (text, name) in &pieces {
                written += &format!("{}${{ {name}}}", text.replace("${", "$${"));
                expected.push(format!("{text}${{ {name}"));
            }
            let template = Template::parse(&written, |name| variable_of(&["${", name])).unwrap();
            prop_assert_eq!(template.text(&no_values).unwrap(), expected);
        }
    }
}
