//! What a request's own words permit. These rules, and not the model, decide what may be touched.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

pub struct Words {
    /// A request with the notes that followed it.
    text: String,
    /// What the failing checks say. It helps to find a place, and permits nothing.
    clues: String,
}

macro_rules! says {
    ($words:expr, $pattern:expr) => {{
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| pattern($pattern));
        PATTERN.is_match(&$words.text)
    }};
}

impl Words {
    pub fn new(request: &str, notes: &[&str]) -> Self {
        Self { text: [&[request], notes].concat().join("\n"), clues: String::new() }
    }

    pub fn with_clues(self, clues: &str) -> Self {
        Self { clues: crate::text::abridge(clues, 8000).into(), ..self }
    }

    pub fn clues(&self) -> &str {
        &self.clues
    }

    /// The functions that the failing checks call, pass through or are named after.
    pub fn clue_names(&self) -> Vec<&str> {
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?-u)\b(?:[Tt]est_?)?([A-Za-z_]\w{2,})\(|(?:, in |\bat |\b[Tt]est_?)([A-Za-z_]\w{2,})")
        });
        let mut names = Vec::new();
        for (_, [name]) in NAME.captures_iter(&self.clues).map(|found| found.extract()) {
            if !names.contains(&name) && !self.names(name) {
                names.push(name);
            }
        }
        names
    }

    /// Whether `name` is written as code, and so is not just a word of the sentence.
    pub fn stresses(&self, name: &str) -> bool {
        let is_spelt_so = name.contains('_') || name.chars().skip(1).any(char::is_uppercase);
        let marked = [format!("{name}("), format!("`{name}"), format!(".{name}"), format!("::{name}")];
        self.names(name) && (is_spelt_so || marked.iter().any(|mark| self.text.contains(mark)))
    }

    /// Whether `name` stands in a list, as in "fix `a()` and b".
    pub fn lists(&self, name: &str) -> bool {
        [format!(", {name}"), format!(" and {name}"), format!("{name} and "), format!("{name}, ")]
            .iter()
            .any(|joint| self.text.contains(joint))
    }

    /// The name that follows "implement".
    pub fn implements(&self) -> Option<&str> {
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?:(?i:implement) (?:(?:a|an|the|function|method) )*|实现\s*)`?([A-Za-z0-9_]+)")
        });
        Some(NAME.captures(&self.text)?.get(1)?.as_str())
    }

    /// Whether it may add, move or remove definitions.
    pub fn restructures(&self) -> bool {
        says!(
            self,
            r"(?i)\b(add|create|write|extract|move|split|rename|inline|merge|new|export|imports?|constants?)\b|添加|增加|新建|创建|编写|重命名|拆分"
        ) || self.prunes()
            || self.identifiers().iter().take(40).any(|name| self.retires(name))
    }

    /// Whether it may change more of a function than its body.
    pub fn changes_interface(&self) -> bool {
        self.restructures()
            || self.is_about_comments() && !self.follows_docs()
            || says!(
                self,
                r"(?i)\b(param\w*|arg(ument)?s?|signature|accepts?|takes?|options?|optional|flag|defaults?|async|generic|types?)\b|参数|类型"
            )
    }

    /// Whether it holds the code to its documentation.
    pub fn follows_docs(&self) -> bool {
        says!(
            self,
            r"(?i)\b(as|what|per|to|with|from|in|by|match(es)?|follows?|satisf(y|ies)) (its|the|their) (docstrings?|doctests?|doc comments?|documentation|docs)\b|\bas documented\b|(按照?|根据|符合).{0,4}(文档|注释)"
        ) && !says!(self, r"(?i)\b(add|mention|update|explain|typos?|document|reword)\b")
    }

    /// Whether no test could tell the code after from the code before.
    pub fn keeps_behaviour(&self) -> bool {
        self.is_about_comments() && !self.follows_docs()
            || says!(
                self,
                r"(?i)\b(refactor\w*|rename|simplify|typos?|unused|type hints?|reformat)\b|重构|重命名"
            )
    }

    pub fn is_about_names(&self) -> bool {
        says!(self, r"(?i)\b((re)?nam(e|es|ed|ing)|call it|typos?|(mis)?spel\w+)\b|命名|改名|拼写")
    }

    pub fn sets_limits(&self) -> bool {
        says!(
            self,
            r"(?i)\b(must|only|without|never|keep\w*|unchanged|still|not|no|at (most|least))\b|n't\b|不|必须|只|保持|保留"
        )
    }

    /// Possible names in the code, in order and without repeats.
    pub fn identifiers(&self) -> Vec<&str> {
        const COMMON: &str = "add all also and any are bug but can change code does each file fix for from function has \
            have implement into its make method must new not only please return returns should than that the their them \
            then this use what when where which with";
        let mut found = Vec::new();
        for word in self.text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_') {
            let common = COMMON.split(' ').any(|common| common.eq_ignore_ascii_case(word));
            if word.len() >= 3 && !common && !found.contains(&word) {
                found.push(word);
            }
        }
        found
    }

    pub fn names(&self, identifier: &str) -> bool {
        self.text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| word == identifier)
    }

    /// Whether the path, or its file name, stands in the text as a whole.
    pub fn names_path(&self, path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        let distinctive = name.contains('.') || name.starts_with(char::is_uppercase);
        let apart = |c: Option<char>| !c.is_some_and(|c| c.is_ascii_alphanumeric() || "_-/".contains(c));
        let stands = |part: &str| {
            self.text.match_indices(part).any(|(at, _)| {
                apart(self.text[..at].trim_end_matches("./").chars().next_back())
                    && apart(self.text[at + part.len()..].chars().next())
            })
        };
        (distinctive || name != path) && stands(path) || distinctive && stands(name)
    }

    /// Everything that is spelt like a file's path.
    pub fn paths(&self) -> Vec<&str> {
        const FRAMEWORKS: [&str; 5] = ["node.js", "vue.js", "next.js", "react.js", "express.js"];
        let tokens = self.text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-./".contains(c));
        let tokens = tokens.map(|token| token.trim_end_matches('.').trim_start_matches("./"));
        let is_file = |token: &&str| crate::paths::language(token).is_some();
        tokens.filter(is_file).filter(|token| !FRAMEWORKS.contains(&token.to_lowercase().as_str())).collect()
    }

    /// "Fix the failing test" is not: it asks for the code to change.
    pub fn is_about_tests(&self) -> bool {
        says!(
            self,
            r"(?i)\b(add|write|create|update|extend|remove|delete|rename|cover) (\S+ ){0,4}(tests?|specs?)\b|(加|写|补|更新|删除).{0,8}测试"
        ) && !says!(self, r"(?i)\b(tests?|specs?) (\w+ )?(pass|passes|green)\b|测试.{0,2}通过|通过.{0,2}测试")
    }

    pub fn is_about_docs(&self) -> bool {
        says!(self, r"(?i)\b(docs?|document\w*|readme|changelog|typos?)\b|文档|说明")
    }

    pub fn is_about_comments(&self) -> bool {
        says!(self, r"(?i)\b(comments?|docstrings?|decorators?|attributes?|annotations?)\b|注释|装饰器")
    }

    pub fn creates(&self) -> bool {
        says!(self, r"(?i)\b(create|new (\w+ )?(file|module|script|class|component|page))\b|创建|新建")
    }

    pub fn adds(&self) -> bool {
        self.creates() || says!(self, r"(?i)\b(add|write|implement|extract|move|split)\b|添加|增加|实现|编写")
    }

    /// Whether it asks for `name` itself to go or to be called otherwise. "Make slugify remove
    /// accents" does not.
    pub fn retires(&self, name: &str) -> bool {
        let name = regex::escape(name);
        let english = format!(
            r"(?i:remove|delete|drop|rename|move|inline|replace|merge|split) +((the|a|unused|old|dead|function|method|class|helper|constant) +)*(\w+(,| and) +)*[`.\w]*?(?-u:\b){name}(?-u:\b)"
        );
        let chinese = format!(
            r"(删除|移除|去掉|删掉|重命名|内联).{{0,4}}(?-u:\b){name}(?-u:\b)|(?-u:\b){name}(?-u:\b).{{0,4}}(重命名|改名|删除|删掉)"
        );
        self.names(&name)
            && Regex::new(&format!("{english}|{chinese}")).is_ok_and(|pattern| pattern.is_match(&self.text))
    }

    /// Whether it asks for code or text to go, without naming it.
    pub fn prunes(&self) -> bool {
        says!(
            self,
            r"(?i)\b(remove|delete|drop|inline|merge) ((the|all|any|unused|old|dead|duplicated?) )+(functions?|methods?|class(es)?|helpers?|code)\b|(删除|移除|去掉).{0,6}(函数|方法|代码)"
        )
    }

    pub fn shortens(&self) -> bool {
        says!(
            self,
            r"(?i)\b(remove|delete|drop|shorten|simplify|rewrite|trim)\b|删除|移除|去掉|简化|精简|重写"
        )
    }

    pub fn is_about_indentation(&self) -> bool {
        says!(self, r"(?i)\b(re)?indent\w*|缩进")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_named_only_as_a_whole() {
        let words = Words::new("让 test_slug.py 通过, in ./src/a b.py. Use Node.js", &["see docs/new.md."]);
        assert!(words.names_path("tests/test_slug.py") && words.names_path("src/a b.py"));
        assert!(!words.names_path("slug.py") && !words.names_path("in"));
        assert_eq!(words.paths(), ["test_slug.py", "b.py", "docs/new.md"]);
    }

    #[test]
    fn making_a_test_pass_is_not_about_tests() {
        let about = |request| Words::new(request, &[]).is_about_tests();
        assert!(about("add a unit test for slugify") && about("为 slugify 添加单元测试"));
        assert!(
            about("add edge-case tests")
                && about("fix it and cover it with a test")
                && about("给 slugify 加个测试")
        );
        assert!(!about("add code so the tests pass"));
        assert!(!about("fix the failing test") && !about("make the tests pass"));
    }
}
