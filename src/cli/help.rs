//! The list of commands, by job. Clap itself can only list them in one run.

use clap::Command;

/// Each heading, with the commands that are listed below it.
const GROUPS: [(&str, &[&str]); 6] = [
    (
        "Every day",
        &["task", "check", "list", "show", "revise", "merge"],
    ),
    (
        "Check and review a change",
        &["verify", "gate", "risk", "approve", "reject", "serve", "pr"],
    ),
    ("Look back", &["why", "replay", "insights"]),
    ("Manage tasks", &["run", "stop", "drop"]),
    (
        "Set up",
        &["demo", "init", "doctor", "hooks", "model", "completions"],
    ),
    ("In GitHub Actions", &["github"]),
];

/// Gives the program a help text that lists its commands in groups.
pub fn grouped(command: Command) -> Command {
    // A style prints as its escape code, and with `:#` as the code that ends it.
    let heading = command.get_styles().get_header();
    let literal = command.get_styles().get_literal();
    let mut list = String::new();
    for (title, names) in GROUPS {
        list += &format!("{heading}{title}:{heading:#}\n");
        for name in names {
            // A build without the web page has no `serve`.
            let Some(subcommand) = command.find_subcommand(name) else {
                continue;
            };
            let about = subcommand.get_about().cloned().unwrap_or_default();
            list += &format!("  {literal}{name:13}{literal:#}{about}\n");
        }
        list += "\n";
    }
    let options = format!("{heading}Options:{heading:#}\n{{options}}");
    let more = "`git agent help COMMAND` tells more about one.";
    command.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{options}\n\n{more}{{after-help}}"
    ))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn every_command_is_in_one_group() {
        for command in crate::cli::Cli::command()
            .get_subcommands()
            .filter(|it| !it.is_hide_set())
        {
            let groups = super::GROUPS
                .iter()
                .filter(|(_, names)| names.contains(&command.get_name()));
            assert_eq!(groups.count(), 1, "{}", command.get_name());
        }
    }
}
