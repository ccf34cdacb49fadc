//! Writes a command so that it can be pasted into a shell, an interactive one included.

use std::borrow::Cow;
use std::ffi::OsStr;

/// A command as one would type it, on one printable line.
///
/// Any POSIX shell reads the line, unless a word holds a control character or is not UTF-8. Such a
/// word is written as `$'…'`, which bash, zsh and ksh read and dash does not.
pub fn shell_line<S: AsRef<OsStr>>(words: impl IntoIterator<Item = S>) -> String {
    let mut line = String::new();
    for word in words {
        let word = word.as_ref();
        if line.is_empty() {
            line.push_str(&quote(word, is_plain_program));
        } else {
            line.push(' ');
            line.push_str(&quote(word, is_plain_argument));
        }
    }
    line
}

/// Whether `/bin/sh` reads the word as it stands, inside quotes or outside them.
pub fn is_plain_shell_word(word: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-+=.,/:@%".contains(c);
    !word.is_empty() && word.chars().all(is_plain)
}

/// A first word with `=` would be taken for an assignment.
fn is_plain_program(word: &str) -> bool {
    is_plain_shell_word(word) && !word.contains('=')
}

/// zsh replaces `=name` by the path of that program.
fn is_plain_argument(word: &str) -> bool {
    is_plain_shell_word(word) && !word.starts_with('=')
}

/// Plain words stay bare, because `shlex` would also quote ones such as `--out=a/b` and `a,b`.
fn quote(word: &OsStr, is_plain: fn(&str) -> bool) -> Cow<'_, str> {
    if let Some(text) = word.to_str() {
        if is_plain(text) {
            return text.into();
        }
        if !text.contains(needs_escape)
            && let Ok(quoted) = shlex::try_quote(text)
        {
            return quoted;
        }
    }
    quote_with_escapes(word.as_encoded_bytes()).into()
}

fn needs_escape(character: char) -> bool {
    character.is_control() || super::is_unprintable(character)
}

/// Writes `$'…'`, in which every byte can be spelt with printable characters.
fn quote_with_escapes(word: &[u8]) -> String {
    let mut quoted = String::from("$'");
    for chunk in word.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '\n' => quoted.push_str(r"\n"),
                '\t' => quoted.push_str(r"\t"),
                '\\' => quoted.push_str(r"\\"),
                // History expansion may take `\'` for the end of the quotes, and then act on `!`.
                '\'' => push_octal(&mut quoted, b"'"),
                _ if needs_escape(character) => {
                    push_octal(&mut quoted, character.to_string().as_bytes());
                }
                _ => quoted.push(character),
            }
        }
        push_octal(&mut quoted, chunk.invalid());
    }
    quoted.push('\'');
    quoted
}

/// An octal escape ends after three digits in every shell, while a hexadecimal one may run on.
fn push_octal(quoted: &mut String, bytes: &[u8]) {
    for byte in bytes {
        quoted.push_str(&format!(r"\{byte:03o}"));
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStrExt;

    use proptest::collection::vec;
    use proptest::prelude::*;
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(&["harness", "--out=a/b", "a,b", "50%"], "harness --out=a/b a,b 50%")]
    #[case(&["A=b", "A=b", "=ls", ""], "'A=b' A=b '=ls' ''")]
    #[case(&["sh", "a\nb\x1b1"], r"sh $'a\nb\0331'")]
    #[case(&["a\0b"], r"$'a\000b'")]
    fn words_are_quoted_only_where_they_need_it(#[case] words: &[&str], #[case] line: &str) {
        assert_eq!(shell_line(words), line);
    }

    #[test]
    fn a_shell_with_history_expansion_gets_the_exact_bytes() {
        let words: &[&[u8]] = &[
            b"!!",
            b"it's !x",
            b"^a^b$",
            b"~",
            b"/*",
            b"{a,b}",
            b"#",
            b"\"$(exit)\" `exit` \\",
            b"two\n^lines^ '!x' \\n",
            b"caf\xe9\t7 caf\xc3\xa9 \xc2\x85",
            b"",
        ];
        let mut command = vec![OsStr::new("printf"), OsStr::new(r"%s\0")];
        command.extend(words.iter().map(|word| OsStr::from_bytes(word)));
        let line = shell_line(command);
        assert!(!line.contains(char::is_control), "{line}");

        let bash = duct::cmd!("bash", "--norc", "--noediting", "-s")
            .stdin_bytes(format!("unset HISTFILE; set -o history -H\n{line}\n"))
            .stdout_capture()
            .run()
            .unwrap();
        let printed: Vec<_> = bash.stdout.split(|&byte| byte == 0).collect();
        assert_eq!(printed[..printed.len() - 1], *words);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_printable_line_splits_into_its_words(words in vec("[a'\" \\\\$#!^=*é]{0,5}", 0..4)) {
            prop_assert_eq!(shlex::split(&shell_line(&words)), Some(words));
        }
    }
}
