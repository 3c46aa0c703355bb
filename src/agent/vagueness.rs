//! Whether a request's wording pins its outcome down. Those that do not are read twice.

use std::sync::LazyLock;

use regex::Regex;

use super::examples;
use super::request::Words;
use crate::text::pattern;

/// Whole words that speak for ambiguity, and against. Each row counts once.
const WORDS: [(i32, &str); 14] = [
    // It asks for a quality, and not for a behaviour.
    (
        3,
        r"handle|handling|deal with|cope|support|tolerate|account for|into account|consider|respect|aware|work (with|for)|improve|tighten|better|nice\w*|prett\w+|friendl\w+|readable|usable|useful|helpful|meaningful|relevan\w+|quality|robust|gracefully|proper(ly)?|correctly|appropriate\w*|sensibl\w+|reasonabl\w+|realistic|sane|smart\w*|safer?|stricter|fuzzy|flexible|lenient|forgiving|tolerant|cleaner|fair(er|ly)?|good|best|feels?|weird|funny|messy|bad|junk|garbage|edge cases?|too [a-z]+|something|somehow|stuff|whatever|etc|处理|优化|改进|改善|更好|合理|支持|考虑|友好|健壮|智能|太.",
    ),
    // It names an operation that has several usual forms.
    (
        2,
        r"sort|rank|round|limit|cap|truncate|shorten|abbreviate|dedupe?|deduplicate|merge|combine|group|bucket|cache|retry|expire|throttle|\w{3,}i[sz]e|validate|validation|mask|redact|estimate|detect|warn|suggest|recommend|resolve|allocate|smooth|summary|gaps|rounded|duplicates|conflicts?|ties|tie-break|排序|去重|四舍五入|截断|校验|限制|合并|重试|脱敏|推荐|提醒",
    ),
    // It says what must not happen, and perhaps not what should.
    (
        1,
        r"shouldn.?t|(should|must) (not|never)|can.?t have|don.?t (let|allow)|prevent|avoid|stop \w+ from|不能|不应|防止|避免",
    ),
    // It names a degree or a class, and perhaps not where that begins.
    (
        3,
        r"(for )?more (weight|important|often)|less [a-z]+|boost|prefer|favou?r|prioriti[sz]e|recent|old|stale|(in)?active|idle|heavy|huge|large|big|bulk|long|tiny|slow(ly)?|low|high|similar|related|equivalent|nearly|almost|roughly|soon|early|late|important|popular|special|sensitive|suspicious|unusual|outliers?|enough|really|various|a (bit|little|few|while|lot)|一点|一些|几次|最近|异常值|差不多|相似",
    ),
    // It states an outcome.
    (
        -3,
        r#"(return|returning|raise|raising|throw|throwing|give|give back|be|(default|fall)(s|ing)?( back)? to) (an? |the )?(["'`\[{(]|-?\d+|none|null|true|false|zero|empty|undefined|\w*(error|exception)|\w+ (unchanged|as.is))|treat [^.,]+ as|do nothing|返回\s*(空|\d|none|null|true|false|["'\[])|抛"#,
    ),
    // It sets the new against the old.
    (
        -3,
        r"instead|rather than|(change|set|bump|move|raise|lower|convert|switch) [^.,]+ to|replace [^,]+ with|, not|swap\w*|flip|backwards|inverted|off.by.one|forgets?|meant to|而不是|改为|改成|换成|变成|反了",
    ),
    // It says which of an operation's forms.
    (
        -3,
        r"ascending|descending|alphabetical\w*|reversed?|\w+est first|decimal(s| places?)|nearest|keep(ing)? the (first|last)|(original|same|input|(keep|preserv)\w*( the)?) order|inclusive|at (least|most)|从[小大]到[小大]|倒序|升序|降序|保留|小数",
    ),
    // Its terms have one meaning.
    (
        -2,
        r"trim|strip|whitespace|spaces?|blank|empty|leading|trailing|(lower|upper).?cas\w+|case.(in)?sensitive\w*|(ignor\w+|regardless of) case|commas?|semicolons?|hyphens?|tabs?|newlines?|std(out|err)|utf-?8|none|null|true|false|zero|negative|int(eger)?s?|copy|mutat\w+|await\w*|alias|sum|divided?|multiply|plus|minus|skip|append|空格|大小写|小写|大写|整数|等于|跳过",
    ),
    // It says what is to stay.
    (
        -2,
        r"leave|otherwise|unchanged|untouched|(be|stays?) the same|same [^.,]+ as|same (as|thing|results?|output)|mirror\w*|just like|其他|否则|不变|不用",
    ),
    // It takes something away, or points to a plain defect.
    (
        -1,
        r"remove|removing|delete|drop|get rid of|fix|is (wrong|broken)|crashes|missing|never|only \w+s the|ignore|just|exactly|use|using|(doesn.?t|don.?t) exist|修复|删掉|删除|去掉",
    ),
    // It points to one thing that is there.
    (-3, r"^(remove|delete) the|^fix (\S+$|the bug)|--[a-z-]+ flag"),
    // It asks for a feature by its name alone.
    (1, r"(add|show|give|need|want) (an?|some|the) [^.,(_`]+ (to|for|in|on)|some|加个|加一个"),
    // It is mechanical.
    (
        -4,
        r"renam\w+|docstrings?|jsdoc|(add|fix|update) (an? |the )?comments?|typos?|readme|gitignore|copyright|format the code|misspel\w+|type (hints?|annotations?)|unused|leftover|constant|extract|inline|simplify|shared helper|(sort|tidy up|add|remove) (the |an )?imports?|refactor\w*|without changing|(same|no) behaviou?r|重命名|改名|注释",
    ),
    // It points to a judge.
    (
        -6,
        r"(tests?|specs?|checks?|test_\S+) (\w+ )?(pass|passes|fails?|green)|failing (tests?|checks?)|(an?|add|write) (unit )?tests?|测试",
    ),
];

/// Literal values and code, which speak against it.
const MARKS: [(i32, &str); 3] = [
    (-1, r"\d"),
    (-1, r#"["“]| '"#),
    (-2, r"[<>=]=|\w=\S| [*/<>%+-] |\w\.\w+\(|YYYY|HH:|\b[A-Z]+_[A-Z_]+\b"),
];

/// A request with no sign either way states no outcome, and so counts as vague.
pub fn is_vague(request: &str) -> bool {
    static SIGNS: LazyLock<Vec<(i32, Regex)>> = LazyLock::new(|| {
        let whole = |words| pattern(&format!(r"(?i)(?:^|[^a-z_])(?:{words})(?:$|[^a-z_]|(?-u:\b))"));
        let words = WORDS.map(|(weight, words)| (weight, whole(words)));
        words.into_iter().chain(MARKS.map(|(weight, marks)| (weight, pattern(marks)))).collect()
    });
    let signs = SIGNS.iter().filter(|(_, sign)| sign.is_match(request)).map(|(weight, _)| weight);
    let is_specified = Words::new(request, &[]).follows_docs() || !examples::in_request(request).is_empty();
    !is_specified && signs.sum::<i32>() >= 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_vague_unless_it_states_an_outcome_or_names_a_judge() {
        for vague in [
            "make slugify handle accents",
            "sort the results of search",
            "take must not go below 0",
            "让 parse 处理坏数据",
            "add a deposit to quote",
            "validate the order",
            "make the CSV import more robust",
            "quote returns 0 for large groups",
        ] {
            assert!(is_vague(vague), "{vague}");
        }
        for clear in [
            "handle an empty list in mean by returning 0",
            "rename handle_order to take_order",
            "clean up parse so the tests pass",
            "improve f: f(1) should return 2",
            "trim in slugify",
            "quote should return 0 for a group of 20",
            "sort the results of search, newest first",
            "use >= in is_due",
            "remove the old login function",
            "fix the bug in merge",
            "add tests for parse",
            "update the README",
        ] {
            assert!(!is_vague(clear), "{clear}");
        }
    }
}
