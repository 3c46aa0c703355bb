//! A file as the model sees it, UTF-8 with LF, and the way back to how its author saved it.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use similar::{ChangeTag, TextDiff};

use super::legacy;
use crate::error::{Error, Result};
use crate::text;

/// The text of a file, with what it takes to save an edit of it in the same way.
#[derive(Clone)]
pub struct Source {
    /// The decoded text, in which every line ends with LF.
    text: String,
    /// The ending that each line has in the file. The last may be empty.
    endings: Vec<&'static str>,
    /// The byte order mark that the file starts with, if any.
    bom: Vec<u8>,
    storage: Storage,
}

/// How a file's characters are stored.
#[derive(Clone)]
enum Storage {
    Utf8,
    Utf16Le,
    Utf16Be,
    /// In an encoding that the file does not name, such as Latin-1. These are its bytes.
    Legacy(Vec<u8>),
}

impl Source {
    /// A file that does not exist yet.
    pub fn empty() -> Self {
        Self {
            text: String::new(),
            endings: Vec::new(),
            bom: Vec::new(),
            storage: Storage::Utf8,
        }
    }

    /// Reads a file that is to be edited, and fails where [`Self::decode`] gives nothing.
    pub fn of_file(path: &str, bytes: &[u8]) -> Result<Self> {
        Self::decode(bytes).ok_or_else(|| {
            Error::input(format!(
                "{path} is binary, or in an encoding that cannot be kept"
            ))
            .hint("name other files, or write this change with --with or --manual")
        })
    }

    /// Reads a file. `None` for a binary one, and for one that could not be written back byte for
    /// byte, such as damaged UTF-16.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let decoded = text::decode(bytes);
        if decoded.contains('\0') {
            return None;
        }
        let (encoding, bom_length) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
        let (bom, body) = bytes.split_at(bom_length);
        let storage = if encoding == UTF_16LE {
            Storage::Utf16Le
        } else if encoding == UTF_16BE {
            Storage::Utf16Be
        } else if decoded.as_bytes() == body {
            Storage::Utf8
        } else {
            Storage::Legacy(body.into())
        };
        let source = Self {
            text: decoded.lines().flat_map(|line| [line, "\n"]).collect(),
            endings: decoded.split_inclusive('\n').map(line_ending).collect(),
            bom: bom.into(),
            storage,
        };
        // If saving the unedited text changed any byte, an edit would damage lines that it never
        // touched.
        (source.encode(&source.text).ok()? == bytes).then_some(source)
    }

    /// The file's text, in which every line ends with LF. Bytes that are not UTF-8 show as U+FFFD.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The bytes of the file with `text` in place of its own. The error says why there are none.
    pub fn encode(&self, text: &str) -> Result<Vec<u8>, String> {
        let text = self.with_line_endings(text);
        let body = match &self.storage {
            Storage::Utf8 => text.into_bytes(),
            Storage::Utf16Le => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Storage::Utf16Be => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Storage::Legacy(old) => legacy::encode(old, &text)?,
        };
        Ok([self.bom.as_slice(), &body].concat())
    }

    /// The bytes of `edited`, which another program has saved, if they can be saved as this file
    /// was.
    pub fn encode_edited(&self, edited: &Self) -> Option<Vec<u8>> {
        let Storage::Legacy(bytes) = &edited.storage else {
            return self.encode(&edited.text).ok();
        };
        // Its text does not say what its bytes mean, so they stay. Only its line endings go back.
        let body = legacy::encode(bytes, &self.with_line_endings(&edited.text)).ok()?;
        Some([edited.bom.as_slice(), &body].concat())
    }

    /// Gives each line that stays its own ending, and each new one the file's usual ending.
    fn with_line_endings(&self, text: &str) -> String {
        let old: Vec<_> = self.text.split_terminator('\n').collect();
        let new: Vec<_> = text.split_terminator('\n').collect();
        let usual = self.usual_ending();
        let mut joined = String::new();
        let mut ending = "";
        for line in TextDiff::from_slices(&old, &new).iter_all_changes() {
            if line.tag() == ChangeTag::Delete {
                continue;
            }
            joined += ending;
            joined += line.value();
            // The old last line may have had no ending, and need one now.
            ending = match line.old_index().map(|index| self.endings[index]) {
                None | Some("") => usual,
                Some(own) => own,
            };
        }
        // A file that had no line break at its end does not gain one.
        if self.endings.last() != Some(&"") {
            joined += ending;
        }
        joined
    }

    /// The ending that most of the file's lines have.
    fn usual_ending(&self) -> &'static str {
        let crlf = self.endings.iter().filter(|&&end| end == "\r\n").count();
        let lf = self.endings.iter().filter(|&&end| end == "\n").count();
        if crlf > lf { "\r\n" } else { "\n" }
    }
}

fn line_ending(line: &str) -> &'static str {
    let mut endings = ["\r\n", "\n"].into_iter();
    endings.find(|end| line.ends_with(end)).unwrap_or("")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(bytes: &[u8], from: &str, to: &str) -> Result<Vec<u8>, String> {
        let source = Source::decode(bytes).unwrap();
        assert!(source.text().contains(from), "{}", source.text());
        source.encode(&source.text().replace(from, to))
    }

    #[test]
    fn line_endings_the_bom_and_a_bare_last_line_survive() {
        assert_eq!(
            edit(b"\xEF\xBB\xBFa\r\nb\r\nc\nd", "b", "x\ny").unwrap(),
            b"\xEF\xBB\xBFa\r\nx\r\ny\r\nc\nd"
        );
        assert_eq!(edit(b"a\r\nb", "b", "b\nc").unwrap(), b"a\r\nb\r\nc");
    }

    #[test]
    fn a_file_that_names_its_encoding_takes_any_text() {
        assert_eq!(
            edit(b"\xFF\xFEa\0\n\0", "a", "é").unwrap(),
            b"\xFF\xFE\xE9\0\n\0"
        );
        assert_eq!(
            edit(b"\xFE\xFF\0a\0\n", "a", "é").unwrap(),
            b"\xFE\xFF\0\xE9\0\n"
        );
        assert!(Source::decode(b"\xFF\xFE\x00\xD8a\0").is_none());
    }

    #[test]
    fn an_edit_in_another_encoding_leaves_every_other_byte() {
        let file = |value| format!("# 設定を表示\r\nx = {value}  # 能力\r\nname = 'ソフト'");
        let japanese = [
            encoding_rs::SHIFT_JIS,
            encoding_rs::EUC_JP,
            encoding_rs::GBK,
        ];
        for encoding in japanese {
            let saved = |value| encoding.encode(&file(value)).0.into_owned();
            assert_eq!(
                edit(&saved("1"), "x = 1", "x = 2 + y").unwrap(),
                saved("2 + y")
            );
        }
    }

    #[test]
    fn bytes_that_look_alike_stay_with_their_own_words() {
        let latin = b"a = 'caf\xE9 cr\xE8me'\nb = 'br\xFBl\xE9e'\n";
        assert_eq!(
            edit(latin, "caf\u{FFFD} ", "").unwrap(),
            b"a = 'cr\xE8me'\nb = 'br\xFBl\xE9e'\n"
        );
        let source = Source::decode(latin).unwrap();
        let lines: Vec<_> = source.text().lines().collect();
        assert_eq!(
            source
                .encode(&format!("if c:\n  {}\n  {}\n", lines[1], lines[0]))
                .unwrap(),
            b"if c:\n  b = 'br\xFBl\xE9e'\n  a = 'caf\xE9 cr\xE8me'\n"
        );
    }

    #[test]
    fn new_text_outside_ascii_is_refused_there_with_its_line_and_the_cause() {
        for new in ["'é'", "'🙂'", "'\u{FFFD}'"] {
            let problem = edit(b"# caf\xE9\nx = 1\n", "1", new).unwrap_err();
            assert!(
                problem.contains("not UTF-8") && problem.contains("line 2"),
                "{problem}"
            );
        }
    }

    #[test]
    fn a_choice_between_lines_that_look_alike_is_not_guessed() {
        let problem = edit(b"# \xE9\na()\n# \xE8\nb()\n", "# \u{FFFD}\na()\n", "").unwrap_err();
        assert!(problem.contains("look alike"), "{problem}");
    }

    #[test]
    fn what_another_program_saved_in_another_encoding_keeps_its_bytes() {
        let edited = Source::decode(b"# caf\xE8\nx = 2\n").unwrap();
        for old in [
            &b"# caf\xE9\r\nx = 1\r\n"[..],
            "# café\r\nx = 1\r\n".as_bytes(),
        ] {
            let saved = Source::decode(old).unwrap().encode_edited(&edited);
            assert_eq!(saved.unwrap(), b"# caf\xE8\r\nx = 2\r\n");
        }
    }

    #[test]
    fn any_file_without_a_nul_is_read_and_comes_back_unchanged() {
        let mut random = fastrand::Rng::with_seed(2);
        let pieces: [&[u8]; 9] = [
            b"a",
            b"\n",
            b"\r\n",
            b"\r",
            b"\xEF\xBB\xBF",
            b"\xE9",
            b"\xE8",
            "字".as_bytes(),
            b" ",
        ];
        for _ in 0..2000 {
            let bytes: Vec<u8> = (0..random.usize(..12))
                .flat_map(|_| random.choice(pieces).unwrap())
                .copied()
                .collect();
            let source = Source::decode(&bytes).unwrap_or_else(|| panic!("{bytes:?}"));
            assert_eq!(source.encode(source.text()).unwrap(), bytes);
        }
        assert!(Source::decode(b"\x89PNG\0\0").is_none());
    }
}
