//! Runs `docs/tutorial.md` as its reader would, so that the page cannot drift from the program.
//!
//! A block marked `sh` must succeed, `sh fails` must fail, and `sh untested` is left out. A `text` block
//! holds lines that the block before it prints, in order, with `…` for what differs between runs.

use std::fs;

use crate::sandbox::{Sandbox, finish, python};

const TUTORIAL: &str = include_str!("../../docs/tutorial.md");

const README: &str = include_str!("../../README.md");

/// Each fenced block, as its label and its text.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("\n```")
        .skip(1)
        .step_by(2)
        .map(|block| block.split_once('\n').unwrap())
}

#[track_caller]
fn assert_printed<'a>(shown: impl Iterator<Item = &'a str>, output: &str) {
    let mut printed = output.lines();
    for line in shown {
        let is_found = printed.any(|real| match line.split_once('…') {
            Some((start, end)) => real.starts_with(start) && real.ends_with(end),
            None => real == line,
        });
        assert!(is_found, "no {line:?} at its place in\n{output}");
    }
}

/// Runs `script` in the folder where the last one ended. Returns whether it succeeded, and its output.
fn type_in(reader: &mut Sandbox, script: &str) -> (bool, String) {
    let script = format!("exec 2>&1; PATH=~/bin:$PATH; trap 'pwd > ~/folder' EXIT\n{script}");
    let ran = finish(reader.command("sh").args(["-ec", script.as_str()]));
    reader.root = fs::read_to_string(reader.home.join("folder"))
        .unwrap()
        .trim_end()
        .into();
    (ran.code == 0, ran.stdout)
}

#[test]
fn the_tutorial_and_the_readme_show_what_really_happens() {
    let mut reader = Sandbox::bare_folder();
    // A newcomer has no identity, and has not turned the model off.
    fs::write(
        reader.home.join(".gitconfig"),
        "[maintenance]\nauto = false\n",
    )
    .unwrap();
    fs::create_dir(reader.home.join("bin")).unwrap();
    std::os::unix::fs::symlink(python(), reader.home.join("bin/python3")).unwrap();

    let mut outputs: Vec<String> = Vec::new();
    for (label, text) in blocks(TUTORIAL) {
        match label {
            "sh" | "sh fails" => {
                let (succeeded, output) = type_in(&mut reader, text);
                assert_eq!(succeeded, label == "sh", "\n{text}\n{output}");
                outputs.push(output);
            }
            "text" => assert_printed(text.lines(), outputs.last().unwrap()),
            "sh untested" => {}
            _ => panic!("the tutorial has a block with the unknown label {label:?}"),
        }
    }

    let (_, run) = blocks(README)
        .find(|(label, _)| *label == "console")
        .unwrap();
    let shown = run
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with("$ "));
    assert_printed(shown, &outputs.concat());
}
