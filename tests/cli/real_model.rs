//! The whole pipeline on SmolLM2-135M. It is small, but can change what a function returns, so a
//! fault in the engine, the tokenizer or a prompt leaves the task unsolved and fails the test.

use std::process::Command;

use crate::sandbox::{POLICY, Sandbox, finish};

const CHECK: &str = "python3 -c \"import greet; assert 'Goodbye' in greet.greet()\"";

#[test]
fn a_real_model_solves_a_task_and_a_seed_repeats_it() {
    let pull = ["model", "pull", "HuggingFaceTB/SmolLM2-135M-Instruct"];
    let model = finish(Command::new(env!("CARGO_BIN_EXE_git-agent")).args(pull))
        .exits(0)
        .stdout;
    let policy = "generation: {max_new_tokens: 400, seed: 7}\nlimits: {rounds: 2, candidates: 4, steps: 4}\n";
    let repo = Sandbox::with_files(&[
        ("greet.py", "def greet():\n    return \"Hello\"\n"),
        (POLICY, policy),
    ]);
    let run = |id| {
        let request = "make greet return \"Goodbye\"";
        repo.agent(&[
            "task",
            request,
            "greet.py",
            "--yes",
            "--id",
            id,
            "--check",
            CHECK,
            "--model",
            model.trim(),
            "--json",
        ])
    };

    let ran = run("one")
        .exits(0)
        .says("Understanding: ")
        .says("write greet in greet.py");
    let task = ran.json();
    let evidence = &task["evidence"];
    assert!(
        evidence["model"]
            .as_str()
            .unwrap()
            .starts_with("SmolLM2-135M-Instruct")
    );
    assert!(evidence["cost"]["tokens_out"].as_u64().unwrap() > 20);
    let tokens = |step: usize, kind: &str| evidence["step_tokens"][step][kind].as_u64().unwrap();
    // Some of the first prompt is read ahead, while the checks run.
    let first_prompt = tokens(0, "reused") + tokens(0, "read");
    assert!(tokens(1, "reused") + 1 >= first_prompt, "{evidence}");
    repo.agent(&["replay", "one"])
        .says(&format!("read, {} reused)", tokens(1, "reused")));
    assert_eq!(task["stop_reason"], "verified");
    assert_eq!(
        repo.git(&["show", "agent/one:greet.py"]).trim_end(),
        "def greet():\n    return \"Goodbye\""
    );
    assert!(evidence["review"]["notes"].is_string(), "{evidence}");

    let again = run("two").json();
    assert_eq!(
        again["intent"]["understanding"],
        task["intent"]["understanding"]
    );
    assert_eq!(
        (&again["evidence"]["tree"], &again["evidence"]["review"]),
        (&evidence["tree"], &evidence["review"])
    );
}

#[test]
fn model_bench_reports_its_figures_and_a_device_that_is_not_built_in_is_refused() {
    let model = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/models/qwen3/model.gguf"
    );
    let repo = Sandbox::with_files(&[("text", &"1 2 3 ".repeat(100)), ("short", "Hello")]);
    let bench = |more: &[&str]| repo.agent(&[&["model", "bench", model, "--json"], more].concat());
    for (flags, figure) in [
        (&[][..], "prefill_tokens_per_second"),
        (&[], "decode_tokens_per_second"),
        (&["--depth", "40"], "decode_at_depth_tokens_per_second"),
        (
            &["--prompt", "short", "--tokens", "9"],
            "first_token_seconds",
        ),
        (
            &["--prompt", "short", "--tokens", "9", "--candidates", "3"],
            "side_by_side_tokens_per_second",
        ),
        (&["--perplexity", "text"], "perplexity"),
    ] {
        assert!(
            bench(flags).exits(0).json()[figure].as_f64().unwrap() > 0.0,
            "{figure}"
        );
    }
    bench(&["--depth", "9000"]).exits(2).says("holds 4096");
    bench(&["--perplexity", "short"])
        .exits(2)
        .says("longer text");
    repo.git(&[
        "config",
        "agent.device",
        if cfg!(feature = "metal") {
            "cuda"
        } else {
            "metal"
        },
    ]);
    bench(&[]).exits(2).says("--features");
}
