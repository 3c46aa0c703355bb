//! A file as the model sees it, UTF-8 with LF, and the way back to how its author saved it.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use similar::{ChangeTag, TextDiff};

#[derive(Clone)]
pub struct Source {
    text: String,
    /// The ending of each line. The last may be empty.
    endings: Vec<&'static str>,
    encoding: &'static Encoding,
    bom: Vec<u8>,
}

impl Source {
    /// A file that does not exist yet.
    pub fn empty() -> Self {
        Self {
            text: String::new(),
            endings: Vec::new(),
            encoding: UTF_8,
            bom: Vec::new(),
        }
    }

    pub fn of_file(path: &str, bytes: &[u8]) -> crate::error::Result<Self> {
        Self::decode(bytes).ok_or_else(|| {
            crate::error::Error::input(format!(
                "{path} is binary, or in an encoding that cannot be kept"
            ))
            .hint("name other files, or write this change with --with or --manual")
        })
    }

    /// `None` for a binary file, or one that could not be written back byte for byte.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (encoding, bom) = Encoding::for_bom(bytes).unwrap_or_else(|| {
            if str::from_utf8(bytes).is_ok() {
                return (UTF_8, 0);
            }
            let mut detector = chardetng::EncodingDetector::new();
            detector.feed(bytes, true);
            (detector.guess(None, false), 0)
        });
        let raw = encoding.decode_without_bom_handling_and_without_replacement(&bytes[bom..])?;
        let ending = |line: &str| {
            ["\r\n", "\n"]
                .into_iter()
                .find(|end| line.ends_with(end))
                .unwrap_or("")
        };
        let source = Self {
            text: raw.lines().flat_map(|line| [line, "\n"]).collect(),
            endings: raw.split_inclusive('\n').map(ending).collect(),
            encoding,
            bom: bytes[..bom].into(),
        };
        (!raw.contains('\0')
            && source
                .encode(&source.text)
                .is_ok_and(|again| again == bytes))
        .then_some(source)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Lines that stay keep their own ending, and new ones get the file's usual one.
    pub fn encode(&self, text: &str) -> Result<Vec<u8>, String> {
        let crlf = self
            .endings
            .iter()
            .filter(|&&ending| ending == "\r\n")
            .count();
        let lf = self
            .endings
            .iter()
            .filter(|&&ending| ending == "\n")
            .count();
        let usual = if crlf > lf { "\r\n" } else { "\n" };
        let [old, new] =
            [self.text.as_str(), text].map(|text| text.split_terminator('\n').collect::<Vec<_>>());
        let mut raw = String::new();
        for change in TextDiff::from_slices(&old, &new)
            .iter_all_changes()
            .filter(|c| c.tag() != ChangeTag::Delete)
        {
            let own = change
                .old_index()
                .map(|index| self.endings[index])
                .filter(|ending| !ending.is_empty());
            let is_bare_end =
                change.new_index() == Some(new.len() - 1) && self.endings.last() == Some(&"");
            raw.extend([
                change.value(),
                if is_bare_end {
                    ""
                } else {
                    own.unwrap_or(usual)
                },
            ]);
        }
        let body = match self.encoding {
            utf16 if utf16 == UTF_16LE => raw.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            utf16 if utf16 == UTF_16BE => raw.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            other => match other.encode(&raw) {
                (bytes, _, false) => bytes.into_owned(),
                _ => {
                    return Err(format!(
                        "it has characters that the file's encoding, {}, lacks",
                        other.name()
                    ));
                }
            },
        };
        Ok([self.bom.clone(), body].concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(bytes: &[u8], from: &str, to: &str) -> Result<Vec<u8>, String> {
        let source = Source::decode(bytes).unwrap();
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
    fn other_encodings_survive_and_refuse_what_they_cannot_hold() {
        let latin = b"# caf\xE9 cr\xE8me br\xFBl\xE9e\nx = 1\n";
        assert_eq!(
            edit(latin, "1", "2").unwrap(),
            b"# caf\xE9 cr\xE8me br\xFBl\xE9e\nx = 2\n"
        );
        assert!(edit(latin, "1", "'🙂'").is_err());
        assert_eq!(
            edit(b"\xFF\xFEa\0\n\0", "a", "b").unwrap(),
            b"\xFF\xFEb\0\n\0"
        );
    }

    #[test]
    fn any_file_that_is_accepted_comes_back_unchanged() {
        let mut random = fastrand::Rng::with_seed(2);
        let pieces: [&[u8]; 8] = [
            b"a",
            b"\n",
            b"\r\n",
            b"\r",
            b"\t",
            b"\xE9",
            "字".as_bytes(),
            b" ",
        ];
        for _ in 0..500 {
            let bytes: Vec<u8> = (0..random.usize(..12))
                .flat_map(|_| random.choice(pieces).unwrap())
                .copied()
                .collect();
            match Source::decode(&bytes) {
                Some(source) => assert_eq!(source.encode(source.text()).unwrap(), bytes),
                None => assert!(str::from_utf8(&bytes).is_err(), "{bytes:?}"),
            }
        }
        assert!(Source::decode(b"\x89PNG\0\0").is_none());
    }
}
