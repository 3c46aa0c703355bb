//! The manual page.
//!
//! Git turns `git agent --help` into `man git-agent`, and Cargo installs only programs. `man` also
//! looks in `share/man` beside each `bin` on the PATH, so an installed program puts its page there.

use std::fs;
use std::io::{self, Write};

use clap::Command;
use clap_mangen::Man;

/// Writes the page if it is missing or older than the program. A failure is no reason to stop.
pub fn install(command: fn() -> Command) {
    let _ = try_install(command);
}

fn try_install(command: fn() -> Command) -> io::Result<()> {
    let program = std::env::current_exe()?;
    let Some(prefix) = program.parent().filter(|folder| folder.ends_with("bin")).and_then(|bin| bin.parent())
    else {
        return Ok(());
    };
    let folder = prefix.join("share/man/man1");
    let page = folder.join("git-agent.1");
    let built = program.metadata()?.modified()?;
    if page.metadata().and_then(|page| page.modified()).is_ok_and(|written| written >= built) {
        return Ok(());
    }
    fs::create_dir_all(&folder)?;
    let mut file = fs::File::create(page)?;
    file.write_all(&render(command())?)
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
    let mut pending: Vec<_> =
        command.get_subcommands().filter(|command| !command.is_hide_set()).cloned().collect();
    pending.reverse();
    while let Some(command) = pending.pop() {
        pending.extend(command.get_subcommands().cloned().collect::<Vec<_>>().into_iter().rev());
        writeln!(page, ".SS {}\n.nf", command.get_bin_name().unwrap_or(command.get_name()))?;
        for line in command.term_width(72).render_help().to_string().lines() {
            writeln!(page, "\\&{}", line.replace('\\', "\\e").replace('-', "\\-"))?;
        }
        writeln!(page, ".fi")?;
    }
    man.render_extra_section(&mut page)?;
    Ok(page)
}
