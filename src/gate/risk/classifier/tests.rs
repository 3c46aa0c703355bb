use super::*;
use crate::record::Tier::{L0, L1, L2, L3, L4};

/// Some files, each with its path and its text.
struct Files<'a>(&'a [(&'a str, &'a str)]);

impl ProjectFiles for Files<'_> {
    fn read(&self, path: &str) -> Option<Vec<u8>> {
        let (_, text) = self.0.iter().find(|(own, _)| *own == path)?;
        Some(text.as_bytes().to_vec())
    }

    fn beside(&self, _path: &str) -> Vec<String> {
        self.0.iter().map(|(path, _)| path.to_string()).collect()
    }
}

const ALONE: Project = Project {
    access_functions: &[],
    files: &Files(&[]),
};

fn rate(path: &str, sides: &[&str]) -> (Tier, String) {
    rate_in(&ALONE, path, sides)
}

fn rate_in(project: &Project, path: &str, sides: &[&str]) -> (Tier, String) {
    let contents = [0, 1].map(|at| sides.get(at).map(|side| side.as_bytes().to_vec()));
    classify(path, &contents, project)
}

/// Asserts whether replacing `from` by `to` needs a review.
#[track_caller]
fn assert_review(project: &Project, wanted: bool, [path, code, from, to]: [&str; 4]) {
    assert!(code.contains(from), "{from}");
    let (tier, reason) = rate_in(project, path, &[code, &code.replacen(from, to, 1)]);
    assert_eq!(tier == L4, wanted, "{path}: `{from}` to `{to}`: {reason}");
}

#[test]
fn taking_away_what_depends_on_who_is_asking_needs_review() {
    let python = "def items(request):\n    return Item.objects.get(\n        id=1,\n        team=request.team,\n    )\n";
    let ruby = "class Notes\n  def show\n    @note = current_account.notes.find(1)\n    \
                return head(404) unless @note.shown_to?(@user)\n  end\nend\n";
    let script = "app.get('/a', (req, res) => {\n  if (doc.team !== req.team.id && doc.hidden) {\n    return;\n  }\n});\n";
    let go = "package a\nfunc A(c C) {\n\tif doc.Author != c.Me {\n\t\treturn\n\t}\n}\n";
    let java = "class A {\n  void a() {\n    if (!doc.maker().equals(principal)) {\n      throw new No();\n    }\n  }\n}\n";
    let rust = "fn a(viewer: V) {\n    if viewer.level < 3 {\n        return;\n    }\n}\n";
    let injected = "def a(\n    me: CurrentUser,\n    id: int,\n):\n    return id\n";
    let flag =
        "def a(doc):\n    ok = doc.open\n    show(doc)\n    if not ok:\n        raise Forbidden\n";
    let shown = "def a():\n    return Item.objects.filter(old=False, visibility=OPEN)\n";
    let constant =
        "TEAMS = [1]\ndef a(request):\n    if request.team not in TEAMS:\n        return\n";
    let predicate = "def may_see(doc, user):\n    return doc.open and shared(doc)\n";
    for edit in [
        ["a.py", python, "        team=request.team,\n", ""],
        ["a.py", python, "request.team", "request.GET['t']"],
        ["a.rb", ruby, "current_account.notes", "Note"],
        ["a.rb", ruby, "@note.shown_to?(@user)", "@note"],
        ["a.js", script, "&&", "&& doc.old &&"],
        ["a.go", go, "doc.Author != c.Me", "doc.Gone"],
        ["A.java", java, "!doc", "doc"],
        ["a.rs", rust, "3", "1"],
        ["a.rs", rust, "return;", "log();"],
        ["a.rb", ruby, "head(404)", "@note"],
        ["a.py", injected, "    me: CurrentUser,\n", ""],
        ["a.py", flag, "doc.open", "True"],
        ["a.py", shown, ", visibility=OPEN", ""],
        ["a.py", constant, "[1]", "[1, 2]"],
        ["a.py", predicate, " and shared(doc)", ""],
    ] {
        assert_review(&ALONE, true, edit);
    }
}

#[test]
fn ordinary_edits_near_the_asker_need_no_review() {
    let view = "@login_required\ndef a(request):\n    if not request.user.is_superuser:\n        raise PermissionDenied\n    \
                if request.user.likes_tables:\n        rows = 5\n    return Item.objects.filter(team=request.team)\n";
    let list = "def a(request):\n    return Item.objects.filter(team=request.team)\n";
    let two = format!("{list}def b():\n    pass\n");
    let secret = "def reset_password(a):\n    say('Your password is reset.')\n    store(a, 1)\n";
    for edit in [
        ["a.py", view, "5", "6"],
        ["a.py", view, "likes_tables", "likes_lists"],
        ["a.py", view, "request.team)", "request.team, old=False)"],
        ["a.py", &two, list, ""],
        ["a.py", secret, "is reset", "has been reset"],
        ["a.py", secret, "(a, 1)", "(\n        a,\n        1,\n    )"],
    ] {
        assert_review(&ALONE, false, edit);
    }
    assert_review(&ALONE, true, ["a.py", secret, "1", "2"]);
    let renamed = "def c(request):";
    let header = "@login_required\ndef a(request):";
    assert_review(&ALONE, true, ["a.py", view, header, renamed]);
}

#[test]
fn a_web_servers_settings_and_a_scanners_exceptions_need_review() {
    for path in ["deploy/nginx/site.conf", "Caddyfile", ".gitleaksignore"] {
        assert_eq!(tier(path, "a\n"), L4, "{path}");
    }
    assert_eq!(tier("nginx/README.md", "a\n"), L0);
    assert_eq!(tier("nginx/parser.go", "package a\n"), L2);
}

#[test]
fn deleting_a_hook_that_guards_other_code_needs_review() {
    let hook = "@app.before_request\ndef a():\n    if page.team != current_user.team:\n        abort(404)\n";
    let python = format!("{hook}b = 1\n");
    assert_review(&ALONE, true, ["a.py", &python, hook, ""]);
    let mount = "app.use('/a', requireAdmin);\n";
    let script = format!("{mount}app.listen();\n");
    assert_review(&ALONE, true, ["a.js", &script, mount, ""]);
}

#[test]
fn an_edit_that_only_looks_like_layout_or_wording_needs_review() {
    let python = "def reset_password(a):\n    if a == 'It is fine.':\n        b('Site admin group')\n        c()\n";
    let script = "function resetPassword(a) {\n  return b(a);\n}\n";
    for edit in [
        ["a.py", python, "        c()", "    c()"],
        ["a.py", python, "is fine", "is not fine"],
        ["a.py", python, "admin", "guest"],
        ["a.js", script, "return ", "return\n  "],
    ] {
        assert_review(&ALONE, true, edit);
    }
}

#[test]
fn a_changed_call_is_rated_by_its_definition() {
    let project = Project {
        access_functions: &[],
        files: &Files(&[
            (
                "shop/find.py",
                "def mine(request):\n    if doc.team != request.team:\n        raise Http404\n\
                 def editable(request):\n    return mine(request)\ndef newest(request):\n    return 1\n",
            ),
            (
                "shop/mixins.py",
                "class Insiders:\n    def dispatch(self, request):\n        if not request.user.pays:\n            raise Http404\n",
            ),
            (
                "app/base_page.rb",
                "class BasePage\n  def insiders\n    redirect_to '/' unless current_user\n  end\nend\n",
            ),
            (
                "web/lib/door.js",
                "export function door(req, res, next) {\n  if (!req.user) return res.end();\n  next();\n}\n",
            ),
            (
                "api/door.go",
                "package a\nfunc door(c C) bool {\n\tif c.Doc.Owner != c.Me {\n\t\treturn false\n\t}\n}\n",
            ),
        ]),
    };
    let python = "from shop.find import (\n    editable,\n    newest,\n)\ndef a(request):\n    editable(request)\n    newest(request)\n";
    let ruby =
        "class Notes < BasePage\n  before_action :insiders, only: [:a, :b]\n  def a\n  end\nend\n";
    let script = "import { door } from '../lib/door';\napp.get('/a', door, show);\n";
    let go = "package a\nfunc A(c C) {\n\tdoor(c)\n\tshow(c)\n}\n";
    let class = "from .mixins import Insiders\nclass A(Insiders, View):\n    b = 1\n";
    for edit in [
        ["shop/pages.py", class, "Insiders, ", ""],
        ["shop/pages.py", python, "editable(request)", "any(request)"],
        ["app/notes.rb", ruby, ", :b", ""],
        ["web/pages/a.js", script, "door, ", ""],
        ["api/a.go", go, "\tdoor(c)\n", ""],
    ] {
        assert_review(&project, true, edit);
        assert_review(&ALONE, false, edit);
    }
    let harmless = ["shop/pages.py", python, "newest(request)", "any(request)"];
    assert_review(&project, false, harmless);
}

#[test]
fn the_policys_access_functions_count_in_any_language() {
    let project = Project {
        access_functions: &["Door::vet".into()],
        files: &Files(&[]),
    };
    let code =
        "function vet($a) {\n  return $a > 1;\n}\nfunction show($b) {\n  vet($b);\n  echo 2;\n}\n";
    assert_review(&project, true, ["a.php", code, "> 1", "> 0"]);
    assert_review(&project, true, ["a.php", code, "  vet($b);\n", ""]);
    assert_review(&project, false, ["a.php", code, "2", "3"]);
}

#[test]
fn turning_escaping_off_needs_review_and_rewording_beside_it_does_not() {
    for [path, escaped, raw] in [
        ["a.html", "{{ a }}", "{{ a | safe }}"],
        ["a.html", "{{ a|escapejs }}", "{{ a }}"],
        ["a.hbs", "{{ a }}", "{{{ a }}}"],
        ["a.html.erb", "<%= a %>", "<%= raw a %>"],
        ["a.html.erb", "<%= sanitize a %>", "<%= a %>"],
        ["a.haml", "%p= a", "%p!= a"],
        ["a.slim", "p = a", "p == a"],
        ["a.ejs", "<%= a %>", "<%- a %>"],
        ["a.blade.php", "{{ $a }}", "{!! $a !!}"],
        ["a.cshtml", "@a", "@Html.Raw(a)"],
        ["a.ftlh", "${a}", "${a?no_esc}"],
        ["a.vue", "<p v-text=a>", "<p v-html=a>"],
        ["a.py", "show(a)", "show(Markup(a))"],
        ["a.go", "show(a)", "show(template.HTML(a))"],
    ] {
        assert_review(&ALONE, true, [path, escaped, escaped, raw]);
        assert_review(&ALONE, false, [path, &format!("{raw} one"), "one", "two"]);
    }
}

fn tier(path: &str, code: &str) -> Tier {
    rate(path, &[code]).0
}

#[track_caller]
fn assert_paths(wanted: Tier, paths: &str) {
    for path in paths.split_whitespace() {
        assert_eq!(tier(path, "x = 1\n"), wanted, "{path}");
    }
}

#[track_caller]
fn assert_requests(wanted: Tier, requests: &[&str]) {
    for request in requests {
        assert_eq!(request_tier(request), wanted, "{request}");
    }
}

#[test]
fn ci_files_and_code_owners_are_pinned_in_any_case() {
    let paths = ".github/workflows/a.yml .GitHub/Workflows/a.yml .gitlab-ci.yml ops/Jenkinsfile.nightly
        .circleci/config.yml azure-pipelines-pr.yml .buildkite/run.sh tools/lint/action.yml docs/CODEOWNERS";
    for path in paths.split_whitespace() {
        assert!(pinned(path).is_some(), "{path}");
    }
    assert_eq!(pinned("src/workflows/ship.rs"), None);
    assert_eq!(pinned(".github/ISSUE_TEMPLATE/bug.md"), None);
}

#[test]
fn a_sensitive_word_counts_in_every_naming_style() {
    assert_paths(
        L4,
        "auth/mod.rs OAuth2Client.java lib/api-keys.ts Shop.Payments/Job.cs SignInForm.kt APIKEYS.c",
    );
}

#[test]
fn part_of_a_word_does_not_count() {
    assert_paths(
        L2,
        "author.rs tokenizer.py oracle.go lesson.rb payload.ts Secretary.cs catalogin.php",
    );
}

#[test]
fn a_word_with_two_senses_needs_the_code_to_agree() {
    assert_eq!(tier("src/token.rs", "enum Token { Plus, Minus }"), L2);
    assert_eq!(tier("src/token.rs", "struct Token { expires: u64 }"), L4);
    assert_eq!(tier("git/checkout.go", "func Switch(branch string) {}"), L2);
    assert_eq!(tier("shop/checkout.go", "func Place(cart Cart) {}"), L4);
    assert_eq!(tier("lib/retry_policy.rb", "def wait = 2 ** attempts"), L2);
    assert_eq!(
        tier(
            "app/policies/post_policy.rb",
            "def edit? = post.writer == user"
        ),
        L4
    );
}

#[test]
fn code_that_handles_passwords_or_cards_is_sensitive_wherever_it_is() {
    assert_eq!(
        tier("src/Misc.php", "return password_verify($given, $stored);"),
        L4
    );
    assert_eq!(
        tier(
            "src/Orders.cs",
            "await new PaymentIntentService().CreateAsync(options);"
        ),
        L4
    );
}

#[test]
fn a_passing_mention_or_a_comment_is_not_sensitive() {
    assert_eq!(
        tier("src/mirror.py", "connect(host, password=settings.password)"),
        L2
    );
    assert_eq!(
        tier("src/mirror.rs", "// Faster than bcrypt.\nfn digest() {}"),
        L2
    );
    assert_eq!(tier("src/mirror.c", "/* fast */ bcrypt(text);"), L4);
}

#[test]
fn either_side_of_a_change_can_make_it_sensitive() {
    let (careful, careless) = ("return bcrypt.compare(given, stored)", "return true");
    assert_eq!(rate("src/door.js", &[careful, careless]).0, L4);
    assert_eq!(rate("src/door.js", &[careless, careful]).0, L4);
}

#[test]
fn using_an_access_check_is_ordinary_and_weakening_one_is_not() {
    let before = "@login_required\ndef a(): pass\n@login_required\ndef b(): pass\n";
    let after = |code: String| rate("blog/pages.py", &[before, &code]);
    assert_eq!(
        after(format!("{before}@login_required\ndef c(): pass\n")).0,
        L2
    );
    assert_eq!(after(before.replacen("@login", "# @login", 1)).0, L4);
    assert_eq!(
        after(format!("{before}@csrf_exempt\ndef c(): pass\n")).0,
        L4
    );
    assert_eq!(
        after(before.replacen("@login_required\n", "", 1)),
        (
            L4,
            "an access check is removed or changed (`login_required`)".into()
        )
    );
}

/// The tier of replacing `from` by `to`.
fn edit(code: &str, from: &str, to: &str) -> Tier {
    assert!(code.contains(from));
    rate("src/views.py", &[code, &code.replacen(from, to, 1)]).0
}

#[test]
fn a_file_that_is_sensitive_by_its_contents_is_rated_by_what_the_change_touches() {
    let code = "ROUNDS = 12\nTITLE = 'Home'\n\nclass Views:\n    def store(self, given):\n        given = given.strip()\n        \
                return bcrypt.hashpw(given, ROUNDS)\n\n    def greet(self):\n        return 'Hi'\n";
    assert_eq!(
        [edit(code, "'Hi'", "'Hello'"), edit(code, "Home", "Start")],
        [L2, L2]
    );
    assert_eq!(
        [edit(code, ".strip()", "[:4]"), edit(code, "12", "4")],
        [L4, L4]
    );
    let code = "function check(a) {\n  return bcrypt.compare(a)\n}\nfunction greet() {\n}\n";
    assert_eq!(edit(code, "  return", "  /*\n  return"), L4);
    assert_eq!(
        rate("src/auth/views.py", &["x = 'Hi'", "x = 'Hello'"]).0,
        L4
    );
}

#[test]
fn who_may_see_what_is_sensitive_in_any_file() {
    let code = "def notes(db, user):\n    all = db.notes.filter(owner_id=user.id)\n    if user.level < 3:\n        \
                raise Forbidden\n    return all[:10]\n";
    assert_eq!(edit(code, ".filter(owner_id=user.id)", ""), L4);
    assert_eq!(edit(code, "< 3", "< 1"), L4);
    assert_eq!(
        edit(code, "    return", "    check_access(all)\n    return"),
        L4
    );
    assert_eq!(
        [
            edit(code, "10", "20"),
            edit(code, "user.id)", "user.id).sorted()")
        ],
        [L2, L2]
    );
}

#[test]
fn a_line_that_sets_a_defence_or_begins_to_handle_a_secret_is_sensitive() {
    let code =
        "COOKIE_SAMESITE = 'Strict'\n\ndef connect(a):\n    log(a.host)\n    open(a.password, 5)\n";
    assert_eq!(
        [
            edit(code, "Strict", "None"),
            edit(code, "a.host", "a.password")
        ],
        [L4, L4]
    );
    assert_eq!(edit(code, "5", "9"), L2);
}

#[test]
fn settings_that_make_other_tools_run_commands_are_sensitive() {
    assert_paths(
        L4,
        ".claude/settings.json .mcp.json web/.cursor/hooks.json .codex/config.toml .vscode/tasks.json",
    );
    assert_paths(
        L4,
        ".devcontainer/Dockerfile .github/hooks/stop.json .envrc",
    );
    assert_paths(
        L2,
        ".vscode/extensions.json .claude/commands/fix.md src/settings.json",
    );
}

#[test]
fn a_template_can_lose_an_access_check_and_prose_cannot() {
    assert_eq!(
        rate(
            "menu.twig",
            &["{% if is_granted('edit') %}", "{% if true %}"]
        )
        .0,
        L4
    );
    assert_eq!(
        rate("tool.1", &[".TH TOOL\nAuthenticate first.", ".TH TOOL"]).0,
        L0
    );
}

#[test]
fn a_product_named_billing_is_not_all_payment_code() {
    let root = "core/src/main/java/com/acme/billing";
    assert_eq!(
        tier(
            &format!("{root}/util/Dates.java"),
            "package com.acme.billing.util;"
        ),
        L2
    );
    assert_eq!(tier(&format!("{root}/refund/Job.java"), "class Job {}"), L4);
}

#[test]
fn prose_styles_and_translations_stay_low_whatever_they_are_about() {
    assert_paths(
        L0,
        "docs/auth.md SECURITY.md LICENSE AUTHORS docs/payments.txt",
    );
    assert_paths(
        L1,
        "auth/login.css img/paypal.png locales/de/auth.json emails/password_reset.html",
    );
}

#[test]
fn a_file_that_runs_is_not_low_for_its_folder_or_extension() {
    assert_paths(
        L2,
        "docs/conf.py license.py AGENTS.md prompts/edit.md robots.txt app.conf.j2 libz.so.1 a.xyz",
    );
    assert_paths(L3, "docs/requirements.txt docs/CMakeLists.txt");
    assert_eq!(tier("bin/changelog", "#!/bin/sh\n"), L2);
    assert_eq!(tier("logo.svg", "<svg><script>run()</script></svg>"), L2);
    assert_eq!(tier("lang/plural.php", "<?php\nif ($n > 1) return 1;"), L2);
}

#[test]
fn markup_is_copy_until_it_has_behaviour() {
    assert_eq!(
        tier("Banner.tsx", "export const Banner = () => <h1>Hello</h1>"),
        L1
    );
    assert_eq!(
        tier("Banner.tsx", "const [open, setOpen] = useState(true)"),
        L2
    );
    assert_eq!(tier("views/login.html", "<form method=post>"), L4);
    assert_eq!(
        rate("views/home.html", &["<script src=a.js>", "<p>Hello"]).0,
        L2
    );
    assert_eq!(rate("views/link.html", &[]).0, L2);
}

#[test]
fn apis_data_models_migrations_and_dependencies_are_l3() {
    assert_paths(
        L3,
        "go.sum App.csproj db/migrate/1_add_isbn.rb api/books.go books.proto shelf/models.py",
    );
    assert_eq!(tier("src/Books.java", "@RestController class Books {}"), L3);
    assert_eq!(tier("models/lattice.py", "def best_path(): pass"), L2);
}

#[test]
fn a_test_may_sign_in_without_being_sensitive() {
    assert_eq!(
        tier("tests/api/test_books.py", "user.check_password('x')"),
        L2
    );
    assert_eq!(tier("tests/test_login.py", ""), L4);
}

#[test]
fn keys_are_sensitive_by_name_or_by_contents() {
    assert_paths(L4, ".env deploy/site.pem config/master.key");
    assert_eq!(
        tier("deploy/values.yml", "key: -----BEGIN RSA PRIVATE KEY-----"),
        L4
    );
}

#[test]
fn utf_16_hides_nothing() {
    let bytes: Vec<u8> = "\u{FEFF}new PasswordHasher()"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(classify("Misc.cs", &[None, Some(bytes)], &ALONE).0, L4);
}

#[test]
fn a_reason_names_what_was_found() {
    assert_eq!(
        rate("src/refunds.rs", &[]).1,
        "payments (its path has `refund`)"
    );
    assert_eq!(
        rate("src/session.rs", &["set_cookie(id)"]).1,
        "auth or secrets (its path has `session` and its code has `cookie`)"
    );
}

#[test]
fn a_request_about_auth_secrets_or_payments_is_l4() {
    assert_requests(
        L4,
        &[
            "Lock out after 5 bad passwords",
            "Rotate the API keys",
            "Allow partial refunds",
        ],
    );
    assert_requests(
        L4,
        &[
            "Users can't log in",
            "修复登录失败的问题",
            "给订单加上退款功能",
            "修复JWT过期",
        ],
    );
}

#[test]
fn a_request_about_contracts_is_l3() {
    assert_requests(
        L3,
        &[
            "Add an endpoint for tags",
            "Write a migration for ISBNs",
            "升级依赖",
        ],
    );
}

#[test]
fn a_request_that_only_sounds_risky_raises_nothing() {
    assert_requests(
        L0,
        &[
            "Tokenize faster",
            "Show the author",
            "Speed up git checkout",
            "Stripe the table rows",
        ],
    );
    assert_requests(
        L0,
        &[
            "Add a session length chart",
            "Keep file permissions",
            "Write the log in JSON",
        ],
    );
    assert_requests(
        L0,
        &["Use dependency injection", "保留文件权限", "显示作者", ""],
    );
}
