//! What a comment has said so far. The verdict, the annotations and the task's own evidence often
//! hold the same finding, and it is to be read once.

use crate::text::one_line;

/// Lines are compared by this many characters, since their sources cut them at different lengths.
const COMPARED: usize = 180;

/// The starts of the lines that have been written.
#[derive(Default)]
pub struct Said(Vec<String>);

fn start_of(line: &str) -> String {
    one_line(line).chars().take(COMPARED).collect()
}

impl Said {
    pub fn add(&mut self, line: &str) {
        self.0.push(start_of(line));
    }

    /// Whether this very line has been written.
    pub fn has(&self, line: &str) -> bool {
        self.0.contains(&start_of(line))
    }

    /// Whether `line` has been written, or only puts a few words before one that has.
    pub fn is_repeated_in(&self, line: &str) -> bool {
        let line = one_line(line);
        self.0.iter().any(|said| {
            let is_cut = said.chars().count() == COMPARED;
            line.ends_with(said) || (is_cut && line.contains(said))
        })
    }

    /// Whether a line has been written about `name`, which is a test or a command.
    pub fn starts_a_line(&self, name: &str) -> bool {
        let start = format!("{name} ");
        self.0.iter().any(|said| said.starts_with(&start))
    }
}
