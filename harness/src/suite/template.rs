//! Text with `${variables}`. A variable's value stays text wherever it lands, a shell line included.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::sync::Arc;

use super::{Late, Values};
use crate::text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    /// As the author wrote it. In a shell line, this is syntax.
    Written(OsString),
    Words(Arc<[Template]>),
    Late(Late),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Template(Vec<Part>);

/// What is wrong, and what to write instead.
pub type Complaint = (String, String);

impl Template {
    pub fn literal(text: impl Into<OsString>) -> Self {
        Self(vec![Part::Written(text.into())])
    }

    pub fn parse(
        text: &str,
        lookup: impl Fn(&str) -> Result<Part, Complaint>,
    ) -> Result<Self, Complaint> {
        if text.contains('\0') {
            return Err((
                "this text holds a NUL character".into(),
                "no command or path can contain one".into(),
            ));
        }
        let mut parts = Vec::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                parts.push(Part::Written(format!("{before}${{").into()));
                rest = after;
                continue;
            }
            let unclosed = || {
                (
                    "this `${` is never closed".into(),
                    "add `}`, or write `$${` for a literal `${`".into(),
                )
            };
            let (name, after) = after.split_once('}').ok_or_else(unclosed)?;
            parts.extend([Part::Written(before.into()), lookup(name.trim())?]);
            rest = after;
        }
        parts.push(Part::Written(rest.into()));
        parts.retain(|part| !matches!(part, Part::Written(text) if text.is_empty()));
        parts.shrink_to_fit();
        Ok(Self(parts))
    }

    /// Roughly the bytes that it expands to.
    pub fn size(&self) -> usize {
        let of_part = |part: &Part| match part {
            Part::Written(text) => text.len(),
            Part::Words(words) => words.iter().map(Self::size).sum(),
            Part::Late(_) => 0,
        };
        1 + self.0.iter().map(of_part).sum::<usize>()
    }

    /// Roughly the memory that it would take if no variable were shared.
    pub fn weight(&self) -> usize {
        let of_part = |part: &Part| match part {
            Part::Written(text) => text.len(),
            Part::Words(words) => words.iter().map(Self::weight).sum(),
            Part::Late(Late::Env { name, default }) => {
                name.len() + default.as_ref().map_or(0, String::len)
            }
            Part::Late(_) => 0,
        };
        size_of::<Self>()
            + self
                .0
                .iter()
                .map(|part| size_of::<Part>() + of_part(part))
                .sum::<usize>()
    }

    /// How many variables lie within each other.
    pub fn depth(&self) -> usize {
        let of_part = |part: &Part| match part {
            Part::Words(words) => 1 + words.iter().map(Self::depth).max().unwrap_or(0),
            Part::Written(_) | Part::Late(_) => 0,
        };
        self.0.iter().map(of_part).max().unwrap_or(0)
    }

    pub fn late_variables(&self) -> Vec<&Late> {
        let lists = self.0.iter().map(|part| match part {
            Part::Written(_) => Vec::new(),
            Part::Words(words) => words.iter().flat_map(Self::late_variables).collect(),
            Part::Late(late) => vec![late],
        });
        lists.flatten().collect()
    }

    /// One word. A list's items are joined by blanks.
    pub fn text<E>(&self, values: Values<'_, E>) -> Result<OsString, E> {
        let of_part = |part: &Part| Ok(part.words(values)?.join(OsStr::new(" ")));
        self.0.iter().map(of_part).collect()
    }

    /// A list variable that stands alone gives one word per item.
    pub fn words<E>(&self, values: Values<'_, E>) -> Result<Vec<OsString>, E> {
        match &*self.0 {
            [part] => part.words(values),
            _ => Ok(vec![self.text(values)?]),
        }
    }

    pub fn all_words<E>(templates: &[Self], values: Values<'_, E>) -> Result<Vec<OsString>, E> {
        Ok(templates
            .iter()
            .map(|template| template.words(values))
            .collect::<Result<Vec<_>, _>>()?
            .concat())
    }

    /// A script for `sh -c`. Values that the shell could misread are passed in shell variables.
    pub fn shell_script<E>(&self, values: Values<'_, E>) -> Result<OsString, E> {
        let (mut assignments, mut script) = (Vec::new(), Vec::new());
        let mut quote = Quote::None;
        for (number, part) in self.0.iter().enumerate() {
            if let Part::Written(written) = part {
                quote = quote.after(written.as_bytes());
                script.extend(written.as_bytes());
                continue;
            }
            for (index, word) in part.words(values)?.iter().enumerate() {
                script.extend((index > 0).then_some(b' '));
                if text::is_plain_shell_word(&word.to_string_lossy())
                    || *part == Part::Late(Late::Pid)
                {
                    script.extend(word.as_bytes());
                    continue;
                }
                let name = format!("harness_{number}_{index}");
                let pieces: Vec<&[u8]> = word.as_bytes().split(|&byte| byte == b'\'').collect();
                assignments
                    .extend([name.as_bytes(), b"='", &pieces.join(&br"'\''"[..]), b"'; "].concat());
                script.extend(quote.reference(&name).bytes());
            }
        }
        Ok(OsString::from_vec([assignments, script].concat()))
    }
}

impl Part {
    fn words<E>(&self, values: Values<'_, E>) -> Result<Vec<OsString>, E> {
        match self {
            Self::Written(text) => Ok(vec![text.clone()]),
            Self::Words(words) => Template::all_words(words, values),
            Self::Late(late) => values(late),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Quote {
    None,
    Single,
    Double,
    Comment,
}

impl Quote {
    fn after(mut self, script: &[u8]) -> Self {
        let mut bytes = script.iter().enumerate();
        while let Some((at, byte)) = bytes.next() {
            match (self, byte) {
                (Self::None | Self::Double, b'\\') => drop(bytes.next()),
                (Self::None, b'\'') => self = Self::Single,
                (Self::None, b'"') => self = Self::Double,
                (Self::None, b'#') if at == 0 || script[at - 1].is_ascii_whitespace() => {
                    self = Self::Comment
                }
                (Self::Single, b'\'') | (Self::Double, b'"') | (Self::Comment, b'\n') => {
                    self = Self::None
                }
                _ => {}
            }
        }
        self
    }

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
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_value_reaches_the_shell_as_text_inside_any_quotes() {
        let value = "a 'b' \"c\" $(exit 9); *";
        let lookup = |_: &str| Ok(Part::Words([Template::literal(value)].into()));
        let template = Template::parse(
            "# it's\nprintf '%s\\n' ${v} '<${v}>' \"<${v}>\" '$${v}'",
            lookup,
        )
        .unwrap();
        let script = template.shell_script::<()>(&|_| unreachable!()).unwrap();
        let printed = duct::cmd!("sh", "-c", script).read().unwrap();
        assert_eq!(printed, format!("{value}\n<{value}>\n<{value}>\n${{v}}"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn text_and_variables_come_out_in_order(pieces in prop::collection::vec(("([a}é ]|\\$[a{]){0,4}", "[a-c]"), 0..4)) {
            let written: String = pieces.iter().map(|(text, name)| format!("{}${{ {name}}}", text.replace("${", "$${"))).collect();
            let lookup = |name: &str| Ok(Part::Words([Template::literal("${"), Template::literal(name)].into()));
            let expected: String = pieces.iter().map(|(text, name)| format!("{text}${{ {name}")).collect();
            prop_assert_eq!(Template::parse(&written, lookup).unwrap().text::<()>(&|_| unreachable!()).unwrap(), OsString::from(expected));
        }
    }
}
