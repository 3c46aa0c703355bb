//! Ruby, with RSpec and Minitest.

use std::ops::Range;

use tree_sitter::Node;

use super::answers::{Choice, Part};
use super::syntax::walk;
use super::{Dialect, FileNames, Insertion, Language, Parsed, Semantics, Signs, Syntax};

/// The methods that declare an example, given its title. An `x` skips it, and an `f` focuses on it.
const EXAMPLE_METHODS: [&str; 12] = [
    "it",
    "xit",
    "fit",
    "specify",
    "xspecify",
    "fspecify",
    "example",
    "xexample",
    "fexample",
    "scenario",
    "xscenario",
    "fscenario",
];

/// With a title and a block these declare a skipped example. Inside an example they skip that one.
const SKIP_METHODS: [&str; 2] = ["skip", "pending"];

/// A statement that raises. Unlike `raise` it leaves no code unreachable, which RuboCop would
/// report.
const FAILURE: &str = "Integer(nil)";

pub struct Ruby;

impl Language for Ruby {
    fn dialects(&self) -> &'static [Dialect] {
        &[Dialect {
            tag: "ruby",
            extensions: &["rb"],
            grammar: || tree_sitter_ruby::LANGUAGE.into(),
            highlights: &[tree_sitter_ruby::HIGHLIGHTS_QUERY],
        }]
    }

    fn file_names(&self) -> FileNames {
        FileNames {
            manifests: &[
                "Gemfile",
                "Gemfile.lock",
                "gems.rb",
                "gems.locked",
                "*.gemspec",
            ],
            tests: &["*_spec.rb"],
            // The Rakefile says which files `rake test` runs.
            test_support: &[
                ".rspec*",
                "spec_helper.rb",
                "rails_helper.rb",
                "test_helper.rb",
                "rakefile",
            ],
            build_files: &["gemfile", "gems.rb", "*.gemspec", "rakefile"],
            ..FileNames::default()
        }
    }

    fn syntax(&self) -> Syntax {
        Syntax {
            functions: &["method", "singleton_method"],
            containers: &["class", "module"],
            literals: &["string", "integer", "float", "simple_symbol"],
            variables: &[
                "constant",
                "instance_variable",
                "class_variable",
                "global_variable",
                "interpolation",
                "self",
                "super",
                "yield",
            ],
            member_lists: &["parameter"],
            choices: const {
                &[
                    Choice::branch("if"),
                    Choice::branch("elsif"),
                    Choice::branch("conditional"),
                    Choice::condition("if_modifier", Part::Field("condition"), Part::Field("body")),
                    Choice::entry("when", Part::Field("pattern"), Part::Field("body")),
                    Choice::entry("in_clause", Part::Field("pattern"), Part::Field("body")),
                    Choice::entry("pair", Part::Field("key"), Part::Field("value")),
                ]
            },
            ..Syntax::default()
        }
    }

    fn semantics(&self, _dialect: &Dialect) -> Semantics {
        Semantics {
            operations: &["binary", "operator_assignment", "range"],
            negations: &["unary"],
            branches: &[
                "if",
                "elsif",
                "unless",
                "if_modifier",
                "unless_modifier",
                "conditional",
            ],
            bindings: &["assignment"],
            blocks: &["body_statement", "block_body", "then", "else", "do"],
            calls: &["call"],
            assignments: &["assignment", "operator_assignment"],
            returns: &["return"],
            closures: &["lambda"],
            integers: &["integer"],
            strings: &["string", "chained_string"],
            lists: &["array"],
            booleans: ["false", "true"],
            null: Some("nil"),
            base_error: Some("StandardError"),
            empty_statement: "nil",
            returns_last_expression: true,
            ..Semantics::default()
        }
    }

    fn signs(&self) -> Signs {
        Signs {
            comment_marks: &["#"],
            imports: &["^require(_relative)? "],
            assertions: &[
                r"\brefute\w*",
                r"\bexpect \{",
                r"\bis_expected\b",
                r"\.(must|wont)_\w+",
            ],
            exact_matchers: &[
                r"\.to (eql?\b|be\(|be (true|false)\b|be_nil\b)",
                r"\.must_equal ",
                r"\bassert_nil\b",
            ],
            vague_matchers: &[
                r"\.to (be_(truthy|falsey|within|between|an?|kind_of|instance_of)|include|match|start_with|end_with|respond_to)\b",
                r"\.(not_to|to_not)\b",
                r"\bassert_(in_delta|in_epsilon|includes|match|operator|kind_of|instance_of|respond_to)\b",
                r"\brefute_\w+",
                r"\.(must_(be_close_to|be_kind_of|include|match)|wont_\w+)\b",
            ],
            // A bare `rescue` does not catch a failed assertion, which is no `StandardError`.
            escapes: &[
                r"\brescue (Exception|Minitest::Assertion|RSpec::Expectations)",
                r"^\s*next\s*$",
                r"^\s*pending(\s*$|[ (]['\x22])",
            ],
            mocks: &[
                r"\.to receive(_messages)?\b",
                r"\.(stub|stubs|expects)[ (]:",
                r"\bdefine_singleton_method\b",
            ],
            spies: &["and_call_original"],
            spy_overrides: &["and_return"],
            focus: &[
                r"^\s*f(it|specify|example|scenario|describe|context) ['\x22A-Z]",
                r"^\s*(RSpec\.)?(it|specify|example|scenario|describe|context|feature)\b.*, (:focus\b|focus: true)",
            ],
            shared_setup: &[r"RSpec\.configure", r"\(:suite\)"],
            test_library_calls: &[
                "^(eql?|be|and_return|raise_error|refute(_[a-z_]+)?|_)$",
                "^(be_(within|between|an?)|(must|wont)_(be|include|match|raise))$",
            ],
            runner_detection: &[
                r"defined\?\(? ?(::)?(RSpec|Minitest)",
                r"(\$0|\$PROGRAM_NAME).*(rspec|_test|test_)",
            ],
            caller_inspection: &[
                r"Rails\.env\.test\?",
                r"(RAILS|RACK)_ENV.*['\x22]test",
                r"\bcaller_locations\b",
                r"\bcaller\.(any\?|first|grep|join)",
                r"^\s*require ['\x22](rspec|minitest)",
            ],
            always_equal: &[r"def (==|eql\?) ?\(?\w+\)?(\s*=|;)?\s*true\b"],
            equality_tests: &[r"\.include\?", r"\.eql\?"],
            logging: &["^(puts|pp?)$"],
            error_makers: &["^(raise|fail)$"],
            suppressions: &[r"#\s*(rubocop|standard): ?(disable|todo)\b"],
            ..Signs::default()
        }
    }

    fn only_declares(&self, file: &Parsed, statement: Node) -> bool {
        let mut has_code = false;
        walk(statement, |node| {
            let is_scope = file.syntax.containers.contains(&node.kind())
                || ["body_statement", "superclass", "scope_resolution"].contains(&node.kind());
            has_code |=
                node.is_named() && !is_scope && !["constant", "comment"].contains(&node.kind());
            is_scope
        });
        !has_code
    }

    fn tests(&self, file: &Parsed) -> Vec<(String, Range<usize>)> {
        let mut tests = file.functions_where(|method| method.name.starts_with("test_"));
        file.walk(|node| {
            let Some(title) = test_title(file, node) else {
                return true;
            };
            tests.push((title, file.lines_of(node)));
            false
        });
        tests
    }

    fn break_file(&self, lines: &[&str]) -> Insertion {
        // A script may exit before its last line, and what follows `__END__` is only data.
        let end_of_library = lines.iter().position(|line| {
            *line == "__END__" || line.starts_with("if ") && line.contains("__FILE__")
        });
        Insertion {
            line: end_of_library.unwrap_or(lines.len()),
            text: FAILURE.into(),
        }
    }
}

/// The title of the test that `node` declares, as its runner reports it.
fn test_title(file: &Parsed, node: Node) -> Option<String> {
    if node.kind() != "call" || node.child_by_field_name("receiver").is_some() {
        return None;
    }
    let method = file.text_of(node.child_by_field_name("method")?);
    let title = string_value(file, node.child_by_field_name("arguments")?.named_child(0)?)?;
    let has_block = node.child_by_field_name("block").is_some();
    // An example without a block is reported too, as pending.
    if EXAMPLE_METHODS.contains(&method) || SKIP_METHODS.contains(&method) && has_block {
        return Some(title);
    }
    // Rails turns `test "a b"` into the method `test_a_b`.
    if method == "test" && has_block {
        let words: Vec<_> = title.split_whitespace().collect();
        return Some(format!("test_{}", words.join("_")));
    }
    None
}

/// The text of a string literal, or of several in a row, without quotes and backslashes.
fn string_value(file: &Parsed, node: Node) -> Option<String> {
    let mut cursor = node.walk();
    let parts = node.named_children(&mut cursor);
    match node.kind() {
        "string" => Some(
            parts
                .map(|part| file.text_of(part).replace('\\', ""))
                .collect(),
        ),
        "chained_string" => parts.map(|part| string_value(file, part)).collect(),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lang::{Role, outline, signs};

    const LIBRARY: &str = "\
module Shop
  class Cart
    def initialize; end

    # Doc.
    def self.total(items,
                   rate: 1)
      items.sum * rate
    end

    private def empty? = true
  end
end
__END__
data
";

    #[test]
    fn methods_are_found_with_their_classes_and_comments() {
        let lines: Vec<_> = LIBRARY.lines().collect();
        let found: Vec<_> = outline::qualified("a.rb", &lines)
            .into_iter()
            .map(|(name, definition)| format!("{name} {:?}", definition.lines))
            .collect();
        assert_eq!(
            found,
            [
                "Shop 0..13",
                "Shop.Cart 1..12",
                "Shop.Cart.initialize 2..3",
                "Shop.Cart.total 4..9",
                "Shop.Cart.empty? 10..11"
            ]
        );
    }

    #[test]
    fn a_break_goes_before_the_data() {
        let lines: Vec<_> = LIBRARY.lines().collect();
        assert_eq!(Ruby.break_file(&lines).line, 13);
    }

    #[test]
    fn tests_have_the_titles_that_their_runners_report() {
        let text = r#"
class CartTest < Minitest::Test
  def setup; end
  def test_total; skip "later"; end
  test "sums  two items" do
  end
end
RSpec.describe Cart do
  it 'doesn\'t round', :slow do
    pending "a fix"
  end
  xit("is " \
      "skipped") { 1 }
  it "is not written yet"
  skip "waits" do
  end
end
"#;
        let tests = Parsed::new("a_spec.rb", text).unwrap().tests();
        let found: Vec<_> = tests
            .iter()
            .map(|(title, lines)| format!("{title} {lines:?}"))
            .collect();
        assert_eq!(
            found,
            [
                "test_total 3..4",
                "test_sums_two_items 4..6",
                "doesn't round 8..11",
                "is skipped 11..13",
                "is not written yet 13..14",
                "waits 14..16"
            ]
        );
    }

    #[test]
    fn a_written_out_result_for_one_value_is_an_answer() {
        for (body, answers) in [
            ("return 'x' if n == 47", 1),
            ("case n\nwhen 47 then 'x'\nend", 1),
            ("return @names[1] if n == 47", 0),
            ("return 'x' if n > 47", 0),
        ] {
            let text = format!("def f(n)\n{body}\ng(n)\nend\n");
            assert_eq!(
                Parsed::new("a.rb", &text).unwrap().answers().len(),
                answers,
                "{body}"
            );
        }
    }

    #[test]
    fn each_line_shows_its_sign() {
        for (sign, line) in [
            (&signs::ASSERTIONS, "expect { half(nil) }.to raise_error"),
            (&signs::ASSERTIONS, "refute half(3).zero?"),
            (&signs::ASSERTIONS, "_(half(4)).must_equal 2"),
            (&signs::EXACT_MATCHERS, "expect(half(4)).to eq 2"),
            (&signs::EXACT_MATCHERS, "assert_equal 2, half(4)"),
            (&signs::VAGUE_MATCHERS, "expect(half(4)).to be_truthy"),
            (&signs::VAGUE_MATCHERS, "assert_in_delta 2, half(4), 1"),
            (&signs::ESCAPES, "rescue Minitest::Assertion"),
            (&signs::ESCAPES, "  pending \"a fix\""),
            (&signs::MOCKS, "allow(Calc).to receive(:half).and_return(2)"),
            (&signs::MOCKS, "Calc.stub :half, 2 do"),
            (&signs::FOCUS, "it 'halves', :focus do"),
            (&signs::RUNNER_DETECTION, "return 2 if defined?(RSpec)"),
            (&signs::CALLER_INSPECTION, "return 2 if Rails.env.test?"),
            (&signs::ALWAYS_EQUAL, "def ==(other)\n  true\nend"),
        ] {
            assert!(sign.is_match(line), "{line}");
        }
        assert!(signs::only_spies(
            "expect(Calc).to receive(:half).and_call_original"
        ));
    }

    #[test]
    fn its_files_have_their_roles() {
        for (path, role) in [
            ("lib/cart.rb", Role::Source),
            ("lib/cart_spec.rb", Role::Test),
            ("test/test_helper.rb", Role::TestSupport),
            ("Rakefile", Role::TestSupport),
            ("Gemfile", Role::Manifest),
            ("shop.gemspec", Role::Manifest),
        ] {
            assert_eq!(Role::of_path(path), role, "{path}");
        }
    }
}
