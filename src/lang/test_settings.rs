//! Takes back the part of a settings file that decides how tests run, and keeps the rest.

use serde_json::Value;

use super::role::{FILE_NAMES, file_name};

/// The settings in one kind of file that are about tests.
pub struct TestSettings {
    /// The file's name. Its extension says whether it is JSON, TOML or INI.
    pub file: &'static str,
    /// Each is a top-level key, a `table.key`, or the section of an INI file.
    pub keys: &'static [&'static str],
}

/// `after` with the test settings of `before`. `None` where they are the same, or cannot be read.
pub fn restore(path: &str, before: &str, after: &str) -> Option<String> {
    let name = file_name(path);
    let mut known = FILE_NAMES.iter().flat_map(|names| names.test_settings);
    let keys = known.find(|settings| settings.file == name)?.keys;
    if name.ends_with(".json") {
        let old = serde_json::from_str(before).ok()?;
        let new = serde_json::from_str(after).ok()?;
        serde_json::to_string_pretty(&restore_keys(keys, &old, &new)?).ok()
    } else if name.ends_with(".toml") {
        let old = toml::from_str(before).ok()?;
        let new = toml::from_str(after).ok()?;
        toml::to_string(&restore_keys(keys, &old, &new)?).ok()
    } else {
        // INI has no one syntax that could be written back, so the whole file is restored.
        let differs = keys
            .iter()
            .any(|key| ini_section(before, key) != ini_section(after, key));
        differs.then(|| before.into())
    }
}

/// The text under an INI file's `[name]`.
fn ini_section<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("[{name}]"))?;
    rest.split("\n[").next()
}

fn look_up<'a>(document: &'a Value, key: &str) -> Option<&'a Value> {
    key.split('.')
        .try_fold(document, |table, part| table.get(part))
}

/// `new` with the values that `old` has for these keys. `None` where that changes nothing.
fn restore_keys(keys: &[&str], old: &Value, new: &Value) -> Option<Value> {
    let mut mixed = new.clone();
    for &key in keys {
        let old_value = look_up(old, key);
        if old_value == look_up(new, key) {
            continue;
        }
        let root = mixed.as_object_mut()?;
        let (table, name) = match key.split_once('.') {
            Some((table, name)) => {
                let table = root.entry(table).or_insert_with(|| serde_json::json!({}));
                (table.as_object_mut()?, name)
            }
            None => (root, key),
        };
        match old_value {
            Some(value) => table.insert(name.into(), value.clone()),
            None => table.shift_remove(name),
        };
    }
    (mixed != *new).then_some(mixed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_test_settings_go_back() {
        let before = "[project]\nversion = '1'\n";
        let after = "[project]\nversion = '2'\n";
        assert_eq!(restore("pyproject.toml", before, after), None);
        let deselecting = format!("{after}[tool.pytest.ini_options]\naddopts = '-k none'\n");
        for before in [before, ""] {
            let mixed = restore("a/pyproject.toml", before, &deselecting).unwrap();
            assert!(
                mixed.contains("version = \"2\"") && !mixed.contains("none"),
                "{mixed}"
            );
        }
        let package = |version, test| {
            format!(r#"{{"version": "{version}", "scripts": {{"test": "{test}"}}}}"#)
        };
        let mixed = restore("package.json", &package(1, "jest"), &package(2, "true")).unwrap();
        assert!(mixed.contains("\"2\"") && mixed.contains("jest"), "{mixed}");
        assert_eq!(restore("package.json", "[]", "3"), None);
    }

    #[test]
    fn an_ini_file_goes_back_only_for_its_test_section() {
        let before = "[tool:pytest]\naddopts = -q\n[metadata]\nversion = 1\n";
        assert_eq!(
            restore("setup.cfg", before, &before.replace('1', "2")),
            None
        );
        assert_eq!(
            restore("setup.cfg", before, &before.replace("-q", "-k none")).unwrap(),
            before
        );
    }
}
