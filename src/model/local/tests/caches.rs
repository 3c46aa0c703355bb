//! What a model keeps for the next process, and what it reads ahead.

use std::os::unix::fs::PermissionsExt;

use super::*;

const ROOMY: u64 = 1 << 30;

/// A conversation with a long first message, as a system message is.
fn talk(request: &str) -> Prompt {
    let mut talk = prompt(request, greedy(8));
    let system = Message::new(Role::System, "1".repeat(500));
    talk.messages.insert(0, system);
    talk
}

/// Answers in a model of its own, which uses `folder`.
fn ask(architecture: &str, folder: &Path, limit: u64, prompt: &Prompt) -> (String, Usage) {
    let mut model = tiny(architecture);
    model.use_disk(folder, limit);
    let mut usage = Usage::default();
    let reply = model.complete(prompt, &mut usage, &Events::silent());
    (reply.unwrap().text, usage)
}

fn files(folder: &Path) -> Vec<PathBuf> {
    crate::file::children(folder).collect()
}

fn has_kernels() -> bool {
    let found = engine::Cpu::found().next().is_some();
    if !found {
        eprintln!("skipped: only our own kernels save what they have read");
    }
    found
}

#[test]
fn the_next_process_reads_only_what_is_new_and_writes_the_same() {
    if !has_kernels() {
        return;
    }
    for architecture in ["qwen3", "qwen35"] {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        let mut first = talk(&"2".repeat(300));
        let (said, usage) = ask(architecture, folder, ROOMY, &first);
        assert_eq!(usage.tokens_cached, 0);
        let mode = files(folder)[0].metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0);

        first.messages.push(Message::new(Role::Assistant, said));
        first
            .messages
            .push(Message::new(Role::User, "3".repeat(99)));
        let (said, later) = ask(architecture, folder, ROOMY, &first);
        assert!(later.tokens_cached + 1 >= usage.tokens_in, "{later:?}");
        assert_eq!(said, complete(&mut tiny(architecture), &first).text);
        assert_eq!(
            files(folder).len(),
            1,
            "it replaces the one it went on from"
        );

        let other = talk(&"4".repeat(300));
        let (said, usage) = ask(architecture, folder, ROOMY, &other);
        assert!(usage.tokens_cached >= 500, "{architecture}: {usage:?}");
        assert_eq!(said, complete(&mut tiny(architecture), &other).text);
        assert_eq!(ask("llama", folder, ROOMY, &other).1.tokens_cached, 0);
    }
}

#[test]
fn a_damaged_file_is_read_again_and_changes_no_reply() {
    if !has_kernels() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let prompt = talk("2");
    let (right, _) = ask("qwen35", folder.path(), ROOMY, &prompt);
    let path = &files(folder.path())[0];
    let whole = std::fs::read(path).unwrap();
    let end = whole.len();
    let mut flipped = whole.clone();
    flipped[end / 2] ^= 1;
    let zeroed = [&whole[..end / 2], &vec![0; end / 2]].concat();
    for damaged in [&whole[..20], &whole[..end / 2], &flipped, &zeroed] {
        std::fs::write(path, damaged).unwrap();
        let (said, usage) = ask("qwen35", folder.path(), ROOMY, &prompt);
        assert_eq!((said.as_str(), usage.tokens_cached), (right.as_str(), 0));
    }
}

#[test]
fn the_folder_stays_within_its_limit_and_keeps_the_latest() {
    if !has_kernels() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let prompts = ["2", "3", "4"].map(|digit| prompt(&digit.repeat(300), greedy(1)));
    ask("qwen3", folder, ROOMY, &prompts[0]);
    let limit = files(folder)[0].metadata().unwrap().len() * 5 / 2;
    for prompt in &prompts {
        ask("qwen3", folder, limit, prompt);
    }
    assert_eq!(files(folder).len(), 2);
    assert!(ask("qwen3", folder, limit, &prompts[2]).1.tokens_cached >= 300);

    assert_eq!(ask("qwen3", folder, 0, &prompts[2]).1.tokens_cached, 0);
    assert_eq!(files(folder).len(), 0);
}

#[test]
fn what_was_read_ahead_serves_a_longer_message_and_harms_no_other() {
    for architecture in ["qwen3", "qwen35"] {
        let start = "2".repeat(300);
        for (request, least_cached) in [(format!("{start} and 3"), 790), ("4".into(), 500)] {
            let mut model = tiny(architecture);
            model.read_ahead(&talk(&start));
            while !model.reading_ahead.as_ref().unwrap().is_finished() {
                std::thread::yield_now();
            }
            let mut usage = Usage::default();
            let prompt = talk(&request);
            let reply = model.complete(&prompt, &mut usage, &Events::silent());
            assert!(usage.tokens_cached >= least_cached, "{usage:?}");
            let plain = complete(&mut tiny(architecture), &prompt).text;
            assert_eq!(reply.unwrap().text, plain);

            // This reading is stopped wherever it has got to.
            let mut model = tiny(architecture);
            model.read_ahead(&talk(&start));
            assert_eq!(complete(&mut model, &prompt).text, plain);
        }
    }
}
