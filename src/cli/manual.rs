//! The manual page and `docs/reference.md`, both made from the commands' own help.
//!
//! Git turns `git agent --help` into `man git-agent`, and Cargo installs only programs. `man` also
//! looks in `share/man` beside each `bin` on the PATH, so an installed program puts its page there.

use std::io::{self, Write};

use clap::Command;
use clap_mangen::Man;

/// Writes the page if it is missing or older than the program. A failure is no reason to stop.
pub fn install(command: fn() -> Command) {
    let _ = try_install(command);
}

fn try_install(command: fn() -> Command) -> io::Result<()> {
    let program = std::env::current_exe()?;
    let Some(prefix) = program
        .parent()
        .filter(|folder| folder.ends_with("bin"))
        .and_then(|bin| bin.parent())
    else {
        return Ok(());
    };
    let folder = prefix.join("share/man/man1");
    let page = folder.join("git-agent.1");
    let built = program.metadata()?.modified()?;
    if page
        .metadata()
        .and_then(|page| page.modified())
        .is_ok_and(|written| written >= built)
    {
        return Ok(());
    }
    crate::file::rewrite(&page, &render(command())?)
}

/// One page, with a section for each command.
fn render(mut command: Command) -> io::Result<Vec<u8>> {
    command = command.disable_help_subcommand(true);
    command.build();
    let mut page = Vec::new();
    let man = Man::new(command.clone());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    writeln!(page, ".SH COMMANDS")?;
    for (name, help) in helps(&command) {
        writeln!(page, ".SS {name}\n.nf")?;
        for line in help.lines() {
            writeln!(page, "\\&{}", line.replace('\\', "\\e").replace('-', "\\-"))?;
        }
        writeln!(page, ".fi")?;
    }
    man.render_options_section(&mut page)?;
    man.render_extra_section(&mut page)?;
    Ok(page)
}

/// The name and the help of each command below `parent`, without the options that all of them take.
fn helps(parent: &Command) -> Vec<(String, String)> {
    let shown = parent
        .get_subcommands()
        .filter(|command| !command.is_hide_set());
    let of = |command: &Command| {
        let help = command.clone().term_width(96).render_help().to_string();
        let own = help.split("Global options:").next().unwrap_or_default();
        let lines = own
            .lines()
            .map(str::trim_end)
            .filter(|line| !line.trim_start().starts_with("-h, --help"));
        let own = lines.collect::<Vec<_>>().join("\n");
        let name = command.get_bin_name().unwrap_or(command.get_name());
        [
            vec![(
                name.into(),
                own.trim_end()
                    .trim_end_matches("Options:")
                    .trim_end()
                    .into(),
            )],
            helps(command),
        ]
        .concat()
    };
    shown.flat_map(of).collect()
}

#[cfg(all(test, feature = "web"))]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_reference_is_what_the_code_gives() {
        let mut command = crate::cli::Arguments::command().disable_help_subcommand(true);
        command.build();
        let mut text =
            "# Reference\n\nMade from the code by `GIT_AGENT_UPDATE=1 cargo test reference`. Every command \
                        also takes `-C DIR`,\n`--json`, `--no-pager` and `--help`.\n"
                .to_owned();
        text.extend(
            super::helps(&command)
                .iter()
                .map(|(name, help)| format!("\n## {name}\n\n```text\n{help}\n```\n")),
        );
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference.md");
        if std::env::var_os("GIT_AGENT_UPDATE").is_some() {
            std::fs::write(path, &text).unwrap();
        }
        assert!(
            std::fs::read_to_string(path).unwrap() == text,
            "run GIT_AGENT_UPDATE=1 cargo test reference"
        );
    }
}
