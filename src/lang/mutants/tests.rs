use insta::assert_snapshot;

use super::*;

/// Every mutation of a file, the best first. Each must still parse.
fn listed(path: &str, text: &str) -> String {
    let mut listing = String::new();
    for mutation in mutations(path, text, &(0..text.lines().count()).collect()) {
        let mutated = mutation.apply(text);
        let error = Parsed::new(path, &mutated).unwrap().error();
        assert_eq!(error, None, "{mutated}");
        let line = format!(
            "{}: {} => {}",
            mutation.line, mutation.original, mutation.replacement
        );
        listing += line.trim_end();
        listing += "\n";
    }
    listing
}

#[test]
fn python() {
    let text = r#"
@retry(3)
def pay(user, amount: Literal[1]):
    """Pays 1 + 1."""
    assert amount > 0
    if amount > 100 and not user.vip:
        raise LimitError("over " + str(100 + 1))
    if amount < 5:
        log.info("small %d", amount * 2)
    fee = amount * 2
    user.total += fee
    mail.send(user, subject="paid")
    time.sleep(2)
    return "paid " + user.name
"#;
    assert_snapshot!(listed("a.py", text), @r#"
    5: > => >=
    10: user.total += fee =>
    5: amount > 100 and not user.vip => amount > 100
    5: amount > 100 and not user.vip => False
    11: "paid" => ""
    13: "paid " + user.name => None
    9: * => /
    9: 2 => 3
    11: mail.send(user, subject="paid") =>
    5: amount > 100 and not user.vip => not user.vip
    6: LimitError => Exception
    5: amount > 100 and not user.vip => True
    11: user => None
    5: and => or
    6: raise LimitError("over " + str(100 + 1)) => pass
    10: += => -=
    5: not user.vip => user.vip
    "#);
}

#[test]
fn javascript_and_typescript() {
    let text = r#"
const half = (n: Array<1>): number => n.length / 2;
async function save(db, item) {
  if (item.size >= max) throw new RangeError(`over ${max + 1}`);
  console.log(item.size - 1);
  await db.put(item, () => {});
  return true;
}
"#;
    assert_snapshot!(listed("a.ts", text), @r"
    3: >= => >
    5: await db.put(item, () => {}); =>
    3: item.size >= max => false
    5: item => null!
    1: n.length / 2 => null!
    1: / => *
    1: 2 => 3
    6: true => false
    3: RangeError => Error
    3: item.size >= max => true
    3: throw new RangeError(`over ${max + 1}`); => {}
    ");
    assert_eq!(listed("a.js", "const id = (a) => a;"), "0: a => null\n");
}

#[test]
fn rust() {
    let text = r#"
fn sum(items: &mut Vec<u8>, n: usize) -> Option<usize> {
    let mut all = Vec::<[u8; 4]>::with_capacity(16);
    if let Some(first) = items.first() { println!("{}", 1 + 1); }
    for at in n..items.len() {
        all.push(at);
    }
    Some(all.len() - n)
}
#[cfg(test)]
mod tests {
    fn two() -> u8 { 1 + 1 }
}
"#;
    assert_snapshot!(listed("a.rs", text), @r"
    4: .. => ..=
    5: all.push(at); =>
    7: Some(all.len() - n) => None
    7: - => +
    ");
}

#[test]
fn go() {
    let text = r#"package a

func Count(c *Cart, name string) (int, error) {
	n, err := c.Load(name)
	if err != nil {
		return 0, err
	}
	limit := c.Limit()
	if n >= limit {
		c.Notify("full")
	}
	c.total += n
	return n, nil
}
"#;
    assert_snapshot!(listed("a.go", text), @r#"
    8: >= => >
    9: c.Notify("full") =>
    8: n >= limit => false && (n >= limit)
    9: "full" => ""
    12: n => 0
    11: += => -=
    11: c.total += n =>
    8: n >= limit => true || (n >= limit)
    "#);
}

#[test]
fn java() {
    let text = r#"
class A {
  @Size(3)
  List<String> take(int n) {
    if (n <= 0 || closed) {
      throw new IllegalStateException("no " + n);
    }
    count++;
    System.out.println(n + 1);
    return items.subList(0, n);
  }
}
"#;
    assert_snapshot!(listed("A.java", text), @r"
    4: <= => <
    7: count++; =>
    4: n <= 0 || closed => n <= 0
    4: n <= 0 || closed => false
    9: items.subList(0, n) => null
    9: 0 => 1
    4: n <= 0 || closed => closed
    5: IllegalStateException => RuntimeException
    4: n <= 0 || closed => true
    4: || => &&
    ");
}

#[test]
fn ruby() {
    let text = r#"
class Cart
  attr_reader :items
  def add(item)
    raise ArgumentError, "bad" unless (low..high).cover?(item)
    puts item + 1
    store.save(item)
    @count == max
  end
end
"#;
    assert_snapshot!(listed("a.rb", text), @r#"
    4: .. => ...
    6: store.save(item) =>
    4: (low..high).cover?(item) => true
    6: item => nil
    7: @count == max => nil
    4: ArgumentError => StandardError
    4: (low..high).cover?(item) => false
    4: raise ArgumentError, "bad" => nil
    7: == => !=
    "#);
}

#[test]
fn a_bound_that_only_picks_between_equals_is_left_alone() {
    for (path, text) in [
        ("a.py", "def f(a, b):\n    return a if a < b else b\n"),
        ("a.py", "def f(a):\n    if a < 0:\n        a = -a\n"),
        ("a.js", "function f(a) { if (a > top) { top = a; } }"),
        ("a.rs", "fn f(a: u8) -> u8 { if a > 9 { 9 } else { a } }"),
        (
            "a.go",
            "package a\nfunc f(a int) int {\nif a > 9 {\nreturn 9\n}\nreturn a\n}\n",
        ),
        (
            "A.java",
            "class A { int f(int a) { return a > b ? a : b; } }",
        ),
        ("a.rb", "def f(a)\n  return 9 if a > 9\n  a\nend\n"),
    ] {
        let listing = listed(path, text);
        assert!(!listing.is_empty(), "{text}");
        assert!(
            !listing.contains("=> <=") && !listing.contains("=> >="),
            "{text}"
        );
    }
}

#[test]
fn only_the_given_lines_are_mutated() {
    let text = "def f(a):\n    b = a + a\n    return b\n";
    let found = mutations("a.py", text, &BTreeSet::from([1]));
    assert_eq!(found.len(), 1);
    assert_eq!(found[0].apply(text), text.replace('+', "-"));
    assert_eq!(mutations("a.php", text, &BTreeSet::from([1])), []);
}
