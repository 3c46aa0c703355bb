//! Rewrites functions so that each call passes through a watcher, which records what it gave.

use tree_sitter::Node;

use super::Parsed;

/// A function to watch.
pub struct Watched<'t> {
    /// The node that defines it.
    pub node: Node<'t>,
    /// `PATH::NAME`, as a string literal.
    pub label: String,
}

/// `text` with the calls of `functions` watched, which are given by their full names. `None` if
/// its language cannot watch any of them.
pub fn with_calls_watched(path: &str, text: &str, functions: &[String]) -> Option<String> {
    let file = Parsed::new(path, text)?;
    let mut watched = Vec::new();
    for (name, node) in file.named_nodes() {
        if functions.contains(&name) {
            let label = serde_json::Value::from(format!("{path}::{name}")).to_string();
            watched.push(Watched { node, label });
        }
    }
    super::of(path)?.with_calls_watched(&file, &watched)
}

#[cfg(test)]
mod tests {
    use insta::assert_snapshot;

    use super::*;

    fn watched(path: &str, text: &str, names: &str) -> String {
        let names: Vec<_> = names.split(' ').map(String::from).collect();
        let text = with_calls_watched(path, text, &names).unwrap();
        assert_eq!(Parsed::new(path, &text).unwrap().error(), None, "{text}");
        text
    }

    #[test]
    fn python_gets_an_innermost_decorator() {
        let text = "\
class A:
    @cache
    async def f(self):
        def inner(): yield 1
def each():
    yield 1
def other(): pass
";
        assert_snapshot!(watched("a.py", text, "A A.f each"), @r#"
        class A:
            @cache
            @__git_agent_watch__("a.py::A.f")
            async def f(self):
                def inner(): yield 1
        def each():
            yield 1
        def other(): pass
        "#);
    }

    #[test]
    fn javascript_bodies_become_callbacks() {
        let text = "\
const half = n => n / 2;
async function f(a = b, { c, d: [e], g = h }, ...rest) { await a; }
A.prototype.size = function () { return this.n; };
class B { constructor() {} set x(v) {} *each() {} m(a) { a(); } }
function again(a) { var a = 1; }
";
        let names = "half f size B B.constructor B.x B.each B.m again";
        assert_snapshot!(watched("a.js", text, names), @r#"
        const half = n => { return globalThis.process.gitAgentWatch("a.js::half", globalThis, undefined, [n], () => n / 2); };
        async function f(a = b, { c, d: [e], g = h }, ...rest) { return globalThis.process.gitAgentWatch("a.js::f", globalThis, undefined, [a, c, e, g, rest], async () => { await a; }); }
        A.prototype.size = function () { return globalThis.process.gitAgentWatch("a.js::size", globalThis, this, [], () => { return this.n; }); };
        class B { constructor() {} set x(v) {} *each() {} m(a) { return globalThis.process.gitAgentWatch("a.js::B.m", globalThis, this, [a], () => { a(); }); } }
        function again(a) { var a = 1; }
        "#);
    }

    #[test]
    fn typescript_is_not_checked_for_types() {
        let text = "#!/bin/node\nfunction f(this: A, a: B = c, d?: E): F { return a; }\n";
        assert_snapshot!(watched("a.ts", text, "f"), @r#"
        #!/bin/node
        // @ts-nocheck
        function f(this: A, a: B = c, d?: E): F { return globalThis.process.gitAgentWatch("a.ts::f", globalThis, undefined, [a, d], () => { return a; }); }
        "#);
    }

    #[test]
    fn there_is_no_text_where_nothing_is_watched() {
        let names = ["f".to_string()];
        assert_eq!(with_calls_watched("a.rs", "fn f() {}", &names), None);
        assert_eq!(with_calls_watched("a.py", "def g(): pass", &names), None);
        assert_eq!(with_calls_watched("a.ts", "function* f() {}", &names), None);
    }
}
