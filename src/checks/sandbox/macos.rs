//! A profile for `sandbox-exec`. Paths are passed as parameters, so none is read as profile text.

use super::Plan;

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
        .map(|path| ("deny file-read* network*", path));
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
