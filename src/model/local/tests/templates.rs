//! Chat templates, against what Python's transformers makes of them.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;

use super::*;
use crate::model::catalog::aliases;
use crate::model::plain::{self, Support};

/// A tiny model with `source` as its template, which must work without a notice.
fn with_template(source: &str) -> Local {
    let mut model = tiny("qwen3");
    let strict = Events::new(|event| panic!("{event:?}"));
    model.template = model.template.clone().preferring(source, &strict);
    model
}

#[test]
fn what_a_template_puts_before_the_last_reply_alone_is_no_part_of_a_call() {
    let source = "{{ tools | tojson }}{% for m in messages %}<|im_start|>{{ m.role }}:\
        {{ '<think>\n\n</think>\n\n' if loop.last and m.role == 'assistant' }}{{ m.content }}\
        {% for call in m.tool_calls or [] %}[[{{ call.function | tojson }}]]{% endfor %}\
        <|im_end|>{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant:{% endif %}";
    assert_eq!(
        with_template(source).template.call_format().example(),
        r#"[[{"name": "…", "arguments": {…}}]]"#
    );
}

#[test]
fn a_value_becomes_a_string_as_it_does_in_python() {
    let source = r#"{{ {"a": [true, none, 1, "it's", "b\n'\""]} | string }} {{ "c" | string }}"#;
    assert_eq!(
        with_template(source).spelt(&prompt("?", greedy(1))),
        r#"{'a': [True, None, 1, "it's", 'b\n\'"']} c"#
    );
}

/// A call as a model would write it in the format that was learnt from its template.
fn written(model: &Local, name: &str, arguments: &Value) -> String {
    let example = model.template.call_format().example();
    let mut tags = String::new();
    let mut fields = Vec::new();
    for (key, value) in arguments.as_object().unwrap() {
        let json = jinja::python_json(value);
        let text = value.as_str().unwrap_or(&json);
        tags += &format!("<parameter={key}>\n{text}\n</parameter>\n");
        fields.push(format!("\"{key}\": {json}"));
    }
    example
        .replacen('…', name, 1)
        .replace("<parameter=…>\n…\n</parameter>\n", &tags)
        .replace("{…}", &format!("{{{}}}", fields.join(", ")))
}

/// What transformers renders for `prompt`. `structured` has its messages with calls as data.
fn by_transformers(source: &str, model: &Local, prompt: &Prompt, structured: &[Value]) -> String {
    let tools: Vec<_> = prompt.tools.iter().map(Tool::declaration).collect();
    // A template that has no place for calls or for tools is given them as text.
    let support = Support {
        tools: source.contains("tools"),
        results: source.contains("tools"),
    };
    let messages = if source.contains("tool_calls") {
        json!(structured)
    } else {
        let example = model.template.call_format().example();
        json!(plain::messages(&prompt.messages, support, &example))
    };
    let mut python = Command::new("python3")
        .arg(fixture("render_template.py"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let given = json!({"template": source, "messages": messages, "tools": tools}).to_string();
    let mut input = python.stdin.take().unwrap();
    input.write_all(given.as_bytes()).unwrap();
    drop(input);
    let output = python.wait_with_output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs Python's transformers, and each ALIAS.jinja in GIT_AGENT_TEST_TEMPLATES"]
fn each_aliass_template_renders_several_calls_as_transformers_does() {
    let folder = PathBuf::from(std::env::var_os("GIT_AGENT_TEST_TEMPLATES").unwrap());
    let mut tools = crate::agent::browsing_tools();
    let fields = json!({"text": {"type": "string"}, "lines?": {"type": "array"}, "loud?": {"type": "boolean"}});
    tools.push(Tool::new("note", "Notes what's <seen>", fields));
    let steps = [
        ("search", json!({"pattern": "a<b & 'c'"}), "a.py:1: a<b"),
        (
            "read",
            json!({"path": "名字.py"}),
            "def f():\n    return \"x\"",
        ),
        (
            "note",
            json!({"text": "one\n  \"two\"", "lines": [1, 2]}),
            "Noted.",
        ),
    ];
    let mut different = Vec::new();
    for alias in aliases() {
        let source = std::fs::read_to_string(folder.join(format!("{}.jinja", alias.name))).unwrap();
        let model = with_template(&source);
        let mut talk = Prompt {
            tools: tools.clone(),
            ..prompt("Find it.", greedy(1))
        };
        let system = Message {
            offers: tools.clone(),
            ..Message::new(Role::System, "Be brief.")
        };
        talk.messages.insert(0, system);
        let mut structured = vec![
            json!({"role": "system", "content": "Be brief."}),
            json!({"role": "user", "content": "Find it."}),
        ];
        for (name, arguments, result) in &steps {
            let call = written(&model, name, arguments);
            let mut grammar = model.grammar(&talk).unwrap().unwrap();
            let tokens = model.vocabulary.encode(&call).unwrap();
            grammar.consume_tokens(&tokens).unwrap();
            let calls = model.template.call_format().calls_in(&call, &tools);
            assert_eq!(calls[0].arguments, arguments.to_string(), "{}", alias.name);

            let before = model.spelt(&talk);
            talk.messages.push(Message::new(Role::Assistant, &call));
            talk.messages.push(Message::new(Role::Tool, *result));
            // The cache serves only if each prompt goes on from the one before and its reply.
            assert!(
                model.spelt(&talk).starts_with(&(before + &call)),
                "{}",
                alias.name
            );
            let call =
                json!({"type": "function", "function": {"name": name, "arguments": arguments}});
            structured.push(json!({"role": "assistant", "content": "", "tool_calls": [call]}));
            structured.push(json!({"role": "tool", "content": result}));
        }
        let ours = model.spelt(&talk);
        let theirs = by_transformers(&source, &model, &talk, &structured);
        if ours != theirs {
            let diff = similar::TextDiff::from_lines(&theirs, &ours);
            different.push(format!("{}:\n{}", alias.name, diff.unified_diff()));
        }
    }
    assert!(different.is_empty(), "{}", different.join("\n"));
}
