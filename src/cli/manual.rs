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

/// Writes the page into `share/man` beside the program's `bin`, if the program is in one.
fn try_install(command: fn() -> Command) -> io::Result<()> {
    let program = std::env::current_exe()?;
    let bin = program.parent().filter(|folder| folder.ends_with("bin"));
    let Some(prefix) = bin.and_then(|bin| bin.parent()) else {
        return Ok(());
    };
    let page = prefix.join("share/man/man1/git-agent.1");
    let built = program.metadata()?.modified()?;
    let written = page.metadata().and_then(|page| page.modified());
    if written.is_ok_and(|written| written >= built) {
        return Ok(());
    }
    crate::file::rewrite(&page, &render(command())?)
}

/// Writes one manual page, with a section for each command.
fn render(command: Command) -> io::Result<Vec<u8>> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let mut page = Vec::new();
    let man = Man::new(command.clone());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    // `clap_mangen` would only refer to a separate page for each command.
    writeln!(page, ".SH COMMANDS")?;
    for (name, help) in helps(&command) {
        // In roff, `.nf` keeps the lines as they are, and `\&` keeps one from being read as a
        // request.
        writeln!(page, ".SS {name}\n.nf")?;
        for line in help.lines() {
            let escaped = line.replace('\\', "\\e").replace('-', "\\-");
            writeln!(page, "\\&{escaped}")?;
        }
        writeln!(page, ".fi")?;
    }
    man.render_options_section(&mut page)?;
    man.render_extra_section(&mut page)?;
    Ok(page)
}

/// Lists the name and the help of each command below `parent`, at any depth.
fn helps(parent: &Command) -> Vec<(String, String)> {
    let mut all = Vec::new();
    for command in parent.get_subcommands() {
        if command.is_hide_set() {
            continue;
        }
        let name = command.get_bin_name().unwrap_or(command.get_name());
        all.push((name.into(), own_help(command)));
        all.extend(helps(command));
    }
    all
}

/// Renders a command's help without the options that all commands take.
fn own_help(command: &Command) -> String {
    // The width is fixed, so that the text does not depend on the terminal.
    let help = command.clone().term_width(96).render_help().to_string();
    let own = help.split("Global options:").next().unwrap_or_default();
    let lines: Vec<_> = own
        .lines()
        .map(str::trim_end)
        .filter(|line| !line.trim_start().starts_with("-h, --help"))
        .collect();
    // If `--help` was the only option, its heading is left over.
    let text = lines.join("\n");
    text.trim_end()
        .trim_end_matches("Options:")
        .trim_end()
        .into()
}

#[cfg(all(test, feature = "web"))]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_reference_is_what_the_code_gives() {
        let mut command = crate::cli::Cli::command().disable_help_subcommand(true);
        command.build();
        let mut text =
            "# Reference\n\nMade from the code by `GIT_AGENT_UPDATE=1 cargo test reference`. Every command \
                        also takes `-C DIR`,\n`--json`, `--no-pager`, `--verbose` and `--help`.\n"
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
