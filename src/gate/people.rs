//! Whether two ways of naming a person mean the same one.

use globset::GlobBuilder;

/// The name and the address in `Name <email>`.
pub fn name_and_email(person: &str) -> (&str, &str) {
    let (name, email) = person
        .trim_end_matches('>')
        .rsplit_once('<')
        .unwrap_or(("", person));
    (name.trim(), email.trim())
}

/// Whether a name from the reviewers file stands for `person`, given as `Name <email>`.
pub fn is_same_person(name: &str, person: &str) -> bool {
    let (full_name, email) = name_and_email(person);
    let (user, host) = email.split_once('@').unwrap_or((email, ""));
    // `ada+work@…` is Ada's, and so is GitHub's `123+ada@users.noreply.…`.
    let plain_user = match user.split_once('+') {
        Some((_number, login)) if host.starts_with("users.noreply.") => login,
        Some((own, _tag)) => own,
        None => user,
    };
    let plain_email = format!("{plain_user}@{host}");
    let spellings = [email, user, plain_user, &plain_email, full_name];
    if spellings.iter().any(|it| it.eq_ignore_ascii_case(name)) {
        return true;
    }
    // A key that is listed for `*@example.com` may be that of anyone there.
    if name.contains(['*', '?'])
        && let Ok(glob) = GlobBuilder::new(name).case_insensitive(true).build()
    {
        let pattern = glob.compile_matcher();
        return spellings.iter().any(|it| pattern.is_match(it));
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_person_is_known_under_each_form_of_their_address() {
        for (name, person) in [
            ("ada@example.com", "A <ADA+work@example.com>"),
            ("ada", "A <123+ada@users.noreply.github.com>"),
            ("*@example.com", "A <ada@example.com>"),
        ] {
            assert!(is_same_person(name, person), "{person}");
            assert!(!is_same_person(name, "B <bob+ada@example.org>"), "{name}");
        }
    }
}
