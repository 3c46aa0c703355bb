//! Turns a call of one function into a shell command that anyone can run again.

/// Writes the commands that call the top-level functions of one file.
///
/// A `call` is a function's name with its arguments, such as `half(4)`.
pub trait Caller: Send + Sync {
    /// A command that imports the function `name`, and then runs `script`.
    fn command(&self, name: &str, script: &str) -> String;

    /// A script that fails unless the call gives the literal `value`. A failure says what it gave.
    fn assert_returns(&self, call: &str, value: &str) -> String;

    /// A script that fails unless the call raises the error with this name.
    fn assert_raises(&self, call: &str, error: &str) -> String;

    /// Whether these scripts can call the function that has this first line.
    fn can_call(&self, _header: &str) -> bool {
        true
    }

    /// Whether a function that the file lacks could be added to it, and imported by this name.
    fn could_define(&self, _name: &str) -> bool {
        false
    }
}

/// Whether `name` is safe to put into a command.
pub fn is_name(name: &str) -> bool {
    name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Whether `value` is a number that rounding errors could keep from being equal.
pub(super) fn is_fraction(value: &str) -> bool {
    value.contains('.') && value.parse::<f64>().is_ok()
}

/// Quotes one word for the shell. It is always in single quotes, because records hold the command.
pub(super) fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}
