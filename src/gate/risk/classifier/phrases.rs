//! Finds phrases as whole words in paths, code and requests, in one pass.
//!
//! Words split where [`crate::text::words`] splits them, but nothing is allocated, because every
//! changed file is read this way.

use std::ops::Range;

/// How many symbols there are: the separator, then the letters and the digits.
const SYMBOLS: usize = 37;
const SEPARATOR: usize = 0;
/// How many bytes open a phrase. No phrase is shorter, so three bytes are enough to pass over most
/// of a text.
const OPENING: usize = 3;

/// The symbol of each byte. Case is dropped, and all else but letters and digits is a separator.
static SYMBOL: [u8; 256] = {
    let mut table = [0; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = match byte.to_ascii_lowercase() {
            letter @ b'a'..=b'z' => letter - b'a' + 1,
            digit @ b'0'..=b'9' => digit - b'0' + 27,
            _ => 0,
        };
        byte += 1;
    }
    table
};

fn symbol(byte: u8) -> usize {
    SYMBOL[usize::from(byte)].into()
}

/// Moves a window of the last three symbols on by one. Digits share slots, which only costs a look.
fn slide(window: usize, symbol: usize) -> usize {
    (window << 5 | symbol & 31) & 0x7FFF
}

/// Whether a word may start or end just before the byte at `at`.
fn is_boundary(text: &[u8], at: usize) -> bool {
    // At 0 the index wraps out of range, so the start of a text is a boundary, as its end is.
    let (Some(before), Some(here)) = (text.get(at.wrapping_sub(1)), text.get(at)) else {
        return true;
    };
    if symbol(*before) == SEPARATOR
        || symbol(*here) == SEPARATOR
        || before.is_ascii_digit() != here.is_ascii_digit()
    {
        return true;
    }
    // A capital starts a word in `fooBar`, and so does the last of those in `JWTAuth`.
    here.is_ascii_uppercase()
        && (before.is_ascii_lowercase() || text.get(at + 1).is_some_and(u8::is_ascii_lowercase))
}

/// A set of phrases, each with a label. In a phrase, `_` stands for up to two separators.
pub struct Phrases<Label> {
    /// A trie whose root is node 0, which is also "no edge".
    edges: Vec<[u16; SYMBOLS]>,
    /// For each node, the phrases that end there.
    ends: Vec<Vec<(&'static str, Label)>>,
    /// For each window of three symbols, whether a phrase starts with it.
    openings: Box<[bool; 0x8000]>,
}

impl<Label: Copy> Phrases<Label> {
    pub fn new(phrases: impl IntoIterator<Item = (&'static str, Label)>) -> Self {
        let openings = Box::new([false; 0x8000]);
        let mut set = Self {
            edges: vec![[0; SYMBOLS]],
            ends: vec![Vec::new()],
            openings,
        };
        for (phrase, label) in phrases {
            assert!(
                phrase.len() >= OPENING && phrase.is_ascii(),
                "`{phrase}` cannot be a phrase"
            );
            set.insert(0, phrase.as_bytes(), (phrase, label));
        }
        set.mark_openings(0, 0, 0);
        set
    }

    fn insert(&mut self, node: usize, rest: &[u8], entry: (&'static str, Label)) {
        let Some((&byte, rest)) = rest.split_first() else {
            self.ends[node].push(entry);
            return;
        };
        // `api_key` is also `apiKey`, which has no separator.
        if byte == b'_' {
            self.insert(node, rest, entry);
        }
        if self.edges[node][symbol(byte)] == 0 {
            self.edges[node][symbol(byte)] =
                self.edges.len().try_into().expect("a few thousand nodes");
            self.edges.push([0; SYMBOLS]);
            self.ends.push(Vec::new());
        }
        self.insert(self.edges[node][symbol(byte)].into(), rest, entry);
    }

    fn mark_openings(&mut self, node: usize, window: usize, depth: usize) {
        if depth == OPENING {
            self.openings[window] = true;
            return;
        }
        for (symbol, next) in self.edges[node].into_iter().enumerate() {
            if next != 0 {
                self.mark_openings(next.into(), slide(window, symbol), depth + 1);
            }
        }
    }

    /// Calls `found` with every phrase in `text`, its label and its place, from left to right.
    pub fn find(&self, text: &[u8], mut found: impl FnMut(&'static str, Label, Range<usize>)) {
        let mut window = 0;
        // Each bit says whether one of the last bytes was a lower-case letter.
        let mut lower_case = 0u8;
        for (at, &byte) in text.iter().enumerate() {
            window = slide(window, symbol(byte));
            lower_case = lower_case << 1 | u8::from(byte.is_ascii_lowercase());
            // Most openings lie inside a word. Ruling those out takes no branch, so none is
            // mispredicted.
            let may_open = self.openings[window] & (lower_case >> (OPENING - 1) & 0b11 != 0b11);
            if may_open && at + 1 >= OPENING && is_boundary(text, at + 1 - OPENING) {
                self.follow(text, at + 1 - OPENING, &mut found);
            }
        }
    }

    /// Calls `found` with every phrase that begins at `start`.
    fn follow(
        &self,
        text: &[u8],
        start: usize,
        found: &mut impl FnMut(&'static str, Label, Range<usize>),
    ) {
        let mut node = 0;
        let mut at = start;
        while let Some(&byte) = text.get(at) {
            node = self.edges[node][symbol(byte)].into();
            if node == 0 {
                return;
            }
            at += 1;
            // Two separators count as one, as in `auth::user`.
            if symbol(byte) == SEPARATOR
                && text.get(at).is_some_and(|&next| symbol(next) == SEPARATOR)
            {
                at += 1;
            }
            for &(phrase, label) in &self.ends[node] {
                let is_plural =
                    matches!(text.get(at), Some(b's' | b'S')) && is_boundary(text, at + 1);
                if is_plural || is_boundary(text, at) {
                    found(phrase, label, start..at + usize::from(is_plural));
                }
            }
        }
    }
}
