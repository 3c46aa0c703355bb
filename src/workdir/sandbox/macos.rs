//! A profile for `sandbox-exec`. Paths are passed as parameters, so none is read as profile text.

use super::Plan;

/// Sets what tools need in order to work under the profile, and then runs its first argument.
///
/// xcrun, which is behind Apple's git, cc and python3, gets a cache of its own. The user's stays
/// closed, since it says which programs run outside the sandbox. Java reaches loopback as
/// `::ffff:127.0.0.1` unless it prefers IPv4, and no rule matches that address.
const PRELUDE: &str = r#"export xcrun_db="${TMPDIR:-/tmp}/xcrun_db"
export JAVA_TOOL_OPTIONS="-Djava.net.preferIPv4Stack=true${JAVA_TOOL_OPTIONS:+ $JAVA_TOOL_OPTIONS}"
exec /bin/sh -c "$1""#;

/// The command line that runs `script` inside the sandbox.
pub fn shell(script: &str) -> [&str; 5] {
    ["/bin/sh", "-c", PRELUDE, "sh", script]
}

/// The arguments of `sandbox-exec` that come before the command.
pub fn arguments(plan: &Plan) -> Vec<String> {
    let mut profile = String::from(
        "(version 1)(allow default)(deny file-write*)(allow file-write* (subpath \"/dev\"))",
    );
    if !plan.network {
        profile += "(deny network*)(allow network-bind network-inbound (local ip \"localhost:*\"))\
                    (allow network-outbound (remote ip \"localhost:*\"))";
    }
    let writable = plan
        .all_writable()
        .map(|path| ("allow file-write* network*", path));
    let hidden = plan
        .hidden
        .iter()
        // A rule on the exact operation outranks a wildcard, so `file-read*` alone would lose to the
        // `allow file-read-data` of a visible folder.
        .map(|path| ("deny file-read* file-read-data network*", path));
    let covered = plan
        .view
        .iter()
        .flat_map(|view| &view.covered)
        .map(|path| ("deny file-read-data", path));
    let visible = plan
        .view
        .iter()
        .flat_map(|view| &view.visible)
        .map(|path| ("allow file-read-data", path));
    let mut arguments = Vec::new();
    // Of the rules that match, the last one wins. So the secrets come last, and stay hidden inside
    // a visible or writable folder.
    for (number, (rule, path)) in covered
        .chain(visible)
        .chain(writable)
        .chain(hidden)
        .enumerate()
    {
        profile += &format!("({rule} (subpath (param \"PATH{number}\")))");
        arguments.extend(["-D".into(), format!("PATH{number}={}", path.display())]);
    }
    arguments.extend(["-p".into(), profile]);
    arguments
}

#[cfg(test)]
mod tests {
    use super::super::Mechanism;
    use super::*;

    #[test]
    fn a_secret_in_a_visible_folder_is_denied_last_and_by_the_exact_operation() {
        let home = tempfile::tempdir().unwrap();
        std::fs::create_dir(home.path().join(".cargo")).unwrap();
        let plan = Plan {
            hidden: vec![home.path().join(".cargo/credentials.toml")],
            view: Some(super::super::View::new(home.path(), &[], &[])),
            ..Plan::new(Mechanism::SandboxExec)
        };
        let profile = arguments(&plan).pop().unwrap();
        let allowed = profile.rfind("(allow file-read-data").unwrap();
        let denied = profile.rfind("(deny file-read* file-read-data").unwrap();
        assert!(allowed < denied, "{profile}");
    }

    #[test]
    fn a_script_gets_its_own_xcrun_cache_and_keeps_the_users_java_options() {
        let [program, arguments @ ..] = shell(r#"echo "$xcrun_db" "$JAVA_TOOL_OPTIONS" $#"#);
        let output = std::process::Command::new(program)
            .args(arguments)
            .envs([("TMPDIR", "/own tmp"), ("JAVA_TOOL_OPTIONS", "-Xmx1g")])
            .output()
            .unwrap();
        assert_eq!(
            String::from_utf8(output.stdout).unwrap(),
            "/own tmp/xcrun_db -Djava.net.preferIPv4Stack=true -Xmx1g 0\n"
        );
    }

    #[test]
    fn a_path_cannot_add_a_rule() {
        let path = "/a\")) (allow default";
        let plan = Plan {
            writable: vec![path.into()],
            hidden: vec!["/k".into()],
            ..Plan::new(Mechanism::SandboxExec)
        };
        let arguments = arguments(&plan);
        assert_eq!(
            arguments[..4],
            ["-D", &format!("PATH0={path}"), "-D", "PATH1=/k"]
        );
        assert!(!arguments[5].contains(path) && arguments[5].contains("(deny network*)"));
    }
}
