//! One of our hook scripts in place, with the user's own hook chained behind it.
//!
//! The user's hook moves to a sibling folder, under its own name and beside links to its former
//! neighbours, since hooks find their work by their name and their helpers by their folder.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::{edited_by_user, mentions};
use crate::error::{Context, Error, Result};
use crate::{file, text};

pub const REFERENCE_TRANSACTION: &str = include_str!("../../hooks/reference-transaction");
pub const PRE_PUSH: &str = include_str!("../../hooks/pre-push");

/// The words by which our scripts are known.
const MARK: &str = "# git-agent hook, version";

/// The start of the one line that differs between installations, which names the program.
const PROGRAM_LINE: &str = "program=$(command -v git-agent) || program=";

/// A link under one of these names would make our hook call itself.
const OWN_NAMES: [&str; 3] = ["pre-push", "pre-push.legacy", "reference-transaction"];

/// The place of one hook script.
pub struct Shim {
    path: PathBuf,
    /// The folder that holds the script.
    folder: PathBuf,
    /// The sibling folder, which holds the user's own hooks.
    chained_folder: PathBuf,
}

impl Shim {
    pub fn at(path: PathBuf) -> Self {
        let folder = path.parent().unwrap_or(&path).to_owned();
        Self {
            chained_folder: folder.with_added_extension("before-git-agent"),
            folder,
            path,
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether one of our scripts is here.
    pub fn is_installed(&self) -> bool {
        mentions(&self.path, MARK)
    }

    /// Installs `script`. It runs `program` where git-agent is not on the PATH, as in some
    /// graphical clients.
    pub fn install(&self, script: &str, program: &Path) -> Result<()> {
        let quoted = program.to_string_lossy().replace('\'', r"'\''");
        let script = script.replace("@PROGRAM@", &quoted);
        let written = if self.is_installed() {
            self.update(&script)
        } else {
            self.require_room()?;
            self.create(&script)
        };
        written.context(format!("write {}", self.path.display()))
    }

    /// Fails if removing our script would lose a line that the user has added to it.
    pub fn require_unedited(&self) -> Result<()> {
        let bytes = file::read(&self.path).context(format!("read {}", self.path.display()))?;
        match first_addition(&text::decode(&bytes)) {
            Some(line) => Err(edited_by_user(&self.path, line)),
            None => Ok(()),
        }
    }

    /// Removes our script, and puts the user's own hook back.
    pub fn uninstall(&self) -> Result<()> {
        self.restore()
            .context(format!("remove {}", self.path.display()))
    }

    /// Where the user's own hook is while ours is installed.
    fn chained(&self) -> PathBuf {
        let name = self.path.file_name().unwrap_or_default();
        self.chained_folder.join(name)
    }

    /// Fails if moving the user's hook aside would overwrite another of theirs.
    fn require_room(&self) -> Result<()> {
        let chained = self.chained();
        if is_present(&self.path)
            && is_present(&chained)
            && file::read(&self.path).ok() != file::read(&chained).ok()
        {
            return Err(Error::input(format!(
                "both {} and {} are your own hooks",
                self.path.display(),
                chained.display()
            ))
            .hint("keep one of them, then run `git agent hooks install` again"));
        }
        Ok(())
    }

    fn create(&self, script: &str) -> io::Result<()> {
        // The script is on the disk before the user's hook moves, so a full disk turns no hook off.
        let draft = file::draft_beside(&self.path, script.as_bytes())?;
        draft
            .as_file()
            .set_permissions(Permissions::from_mode(0o755))?;
        if is_present(&self.path) {
            fs::create_dir_all(&self.chained_folder)?;
            self.link_neighbours(draft.path())?;
            fs::rename(&self.path, self.chained())?;
        }
        draft.persist(&self.path)?;
        Ok(())
    }

    fn update(&self, script: &str) -> io::Result<()> {
        let old = file::read_to_string(&self.path)?;
        let new = if first_addition(&old).is_some() {
            with_program_of(script, &old)
        } else {
            script.to_owned()
        };
        file::rewrite(&self.path, new.as_bytes())?;
        // Git passes over a hook that it cannot execute.
        let mode = self.path.metadata()?.permissions().mode();
        fs::set_permissions(&self.path, Permissions::from_mode(mode | 0o100))
    }

    fn link_neighbours(&self, draft: &Path) -> io::Result<()> {
        for neighbour in file::children(&self.folder) {
            let name = neighbour.file_name().unwrap_or_default();
            let link = self.chained_folder.join(name);
            let is_needless = neighbour == self.path
                || neighbour == draft
                || OWN_NAMES.iter().any(|own| name == *own)
                || name.as_encoded_bytes().ends_with(b".sample");
            if !is_needless && !is_present(&link) {
                symlink(self.target_of(&link), link)?;
            }
        }
        Ok(())
    }

    /// The text of a link from the folder of chained hooks to the neighbour of the same name.
    fn target_of(&self, link: &Path) -> PathBuf {
        Path::new("..")
            .join(self.folder.file_name().unwrap_or_default())
            .join(link.file_name().unwrap_or_default())
    }

    fn is_link_to_neighbour(&self, path: &Path) -> bool {
        path.read_link()
            .is_ok_and(|target| target == self.target_of(path))
    }

    fn restore(&self) -> io::Result<()> {
        // Another tool may have renamed our script since it chained the user's hook.
        let candidates = [self.chained(), self.chained().with_extension("")];
        match candidates.iter().find(|path| is_present(path)) {
            Some(chained) => fs::rename(chained, &self.path)?,
            None => fs::remove_file(&self.path)?,
        }
        if self.chained_folder.exists()
            && file::children(&self.chained_folder).all(|path| self.is_link_to_neighbour(&path))
        {
            fs::remove_dir_all(&self.chained_folder)?;
        }
        Ok(())
    }
}

/// Unlike `exists`, this also holds for a symlink that leads nowhere.
fn is_present(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn names_program(line: &str) -> bool {
    line.trim_start().starts_with(PROGRAM_LINE) && line.trim_end().ends_with('\'')
}

/// The first line of an installed script that we did not write.
fn first_addition(installed: &str) -> Option<&str> {
    installed.lines().find(|line| {
        let mut own_lines = PRE_PUSH.lines().chain(REFERENCE_TRANSACTION.lines());
        !line.trim().is_empty() && !names_program(line) && !own_lines.any(|own| own == *line)
    })
}

/// The `edited` script, made to name the program that the `fresh` one names.
fn with_program_of(fresh: &str, edited: &str) -> String {
    let old = edited.lines().find(|line| names_program(line));
    let new = fresh.lines().find(|line| names_program(line));
    match old.zip(new) {
        Some((old, new)) => edited.replacen(old, new, 1),
        None => edited.to_owned(),
    }
}
