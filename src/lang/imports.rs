//! Guesses which files define a name, from the imports and the class headers of a file that uses it.
//!
//! Nothing is searched, so the cost does not grow with the repository. Most of the guesses do not
//! exist, and the caller tries them in order.

use std::path::Path;

use super::{blocks, extension};
use crate::text;

/// The names of the file that stands for its folder.
const FOLDER_FILES: [&str; 3] = ["__init__", "index", "mod"];

/// The most lines that one import is taken to have.
const LONGEST_IMPORT: usize = 40;

/// Whether the files of a folder see each other's names without an import.
pub fn shares_names_in_folder(path: &str) -> bool {
    extension(path) == Some("go")
}

/// The files that may hold `name`, where the file at `path` with this `code` imports it.
pub fn files_of_import(path: &str, code: &str, name: &str) -> Vec<String> {
    let mut files = Vec::new();
    for import in imports(code) {
        if !blocks::words(import.as_bytes()).any(|word| word == name.as_bytes()) {
            continue;
        }
        let module = module_of(&import);
        // The name is either in that module, or a module inside it.
        files.extend(files_of_module(path, &module));
        files.extend(files_of_module(path, &format!("{module}/{name}")));
    }
    // Java finds a class of its own package by its name, and so does Rails.
    if name.starts_with(char::is_uppercase) {
        files.extend(files_of_class(path, name));
    }
    files
}

/// The files of the classes that the classes in `code` extend, and of the modules that they include.
pub fn files_of_parents(path: &str, code: &str) -> Vec<String> {
    let mut files = Vec::new();
    for line in code.lines() {
        let mut words = blocks::words(line.as_bytes());
        let Some(keyword) = words
            .by_ref()
            .take(3)
            .find(|word| matches!(*word, b"class" | b"include"))
        else {
            continue;
        };
        // A class's own name comes before those of its parents.
        for parent in words.skip(usize::from(keyword == b"class")) {
            if parent[0].is_ascii_uppercase() {
                files.extend(files_of_import(path, code, &text::decode(parent)));
            }
        }
    }
    files
}

/// Each import, with its lines joined.
fn imports(code: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut lines = code.lines().map(str::trim);
    while let Some(line) = lines.next() {
        let starts = ["import ", "from ", "use ", "pub use "];
        if !starts.iter().any(|start| line.starts_with(start)) && !line.contains("require(") {
            continue;
        }
        let mut import = line.to_string();
        if line.ends_with(['(', '{']) {
            for more in lines.by_ref().take(LONGEST_IMPORT) {
                import += " ";
                import += more;
                if more.contains([')', '}']) {
                    break;
                }
            }
        }
        found.push(import);
    }
    found
}

/// The module that an import names, as a path without an extension and without a known start.
fn module_of(import: &str) -> String {
    if let Some(quoted) = import.split(['"', '\'']).nth(1) {
        let module = quoted.trim_start_matches(['.', '/', '@', '~']);
        return module.trim_end_matches(".js").into();
    }
    let keywords = ["pub", "use", "import", "static", "from"];
    let mut words = import.split_whitespace();
    let dotted = words.find(|word| !keywords.contains(word)).unwrap_or("");
    let mut names: Vec<_> = dotted
        .split(['.', ':', ';'])
        .filter(|name| !matches!(*name, "" | "crate" | "super" | "self"))
        .collect();
    // All but Python's `from` end with what they import.
    if !import.starts_with("from ") {
        names.pop();
    }
    names.join("/")
}

fn files_of_class(path: &str, class: &str) -> Vec<String> {
    let snake_case = text::words(class).join("_");
    let mut files = files_of_module(path, class);
    for folder in ["", "concerns/", "models/"] {
        files.extend(files_of_module(path, &format!("{folder}{snake_case}")));
    }
    files
}

/// Where `module` could be, under each folder above `path`, the nearest first.
fn files_of_module(path: &str, module: &str) -> Vec<String> {
    let Some(own) = extension(path) else {
        return Vec::new();
    };
    let extensions = match own {
        "tsx" => vec!["ts", own],
        "jsx" => vec!["js", own],
        _ => vec![own],
    };
    let mut files = Vec::new();
    for folder in Path::new(path).ancestors().skip(1) {
        let stem = format!("{}/{module}", folder.display());
        let stem = stem.trim_start_matches('/');
        for extension in &extensions {
            files.push(format!("{stem}.{extension}"));
            files.extend(FOLDER_FILES.map(|name| format!("{stem}/{name}.{extension}")));
        }
    }
    files
}
