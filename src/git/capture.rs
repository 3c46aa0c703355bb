//! Takes what a command has done in a worktree into the index.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::checkout::ignored;
use super::command::spelling;
use super::copies::{COMPARED_BYTES, Content, Likeness, PrivateFile};
use super::{Oid, Omission, Worktree};
use crate::error::Result;
use crate::file;
use crate::record::TASKS;

/// A larger file is searched for secrets only this far.
const SEARCHED_BYTES: usize = 16 << 20;

/// A path as git gives it, which need not be UTF-8.
type GitPath = Vec<u8>;

/// The files that were in a worktree, besides the tracked ones, before a command ran.
pub struct UntrackedSnapshot {
    untracked: BTreeSet<GitPath>,
    ignored: BTreeSet<String>,
    /// The outermost folders that held no tracked file, empty ones too. Each ends in `/`.
    folders: BTreeSet<GitPath>,
    /// The [`file::stamp`] of each file that `.worktreeinclude` lent.
    lent: BTreeMap<String, u64>,
}

impl UntrackedSnapshot {
    /// Whether `path` was there, as a file or as a folder that counts as a whole.
    pub(super) fn has(&self, path: &[u8]) -> bool {
        self.untracked.contains(path)
            || self.untracked.contains(&[path, b"/"].concat())
            || self.ignores(&spelling(path))
    }

    /// Whether the folder at `path` holds something that was there, or may have been there itself.
    pub(super) fn needs_folder(&self, path: &[u8]) -> bool {
        let folder = [path, b"/"].concat();
        let name = spelling(&folder);
        let mut files = self.untracked.range(folder.clone()..).take(1);
        let mut ignored = self.ignored.range(name.clone()..).take(1);
        let mut inner = self.folders.range(folder.clone()..).take(1);
        let mut outer = memchr::memchr_iter(b'/', path).map(|end| &path[..=end]);
        files.any(|file| file.starts_with(&folder))
            || ignored.any(|entry| entry.starts_with(&name))
            || inner.any(|entry| entry.starts_with(&folder))
            || outer.any(|entry| self.folders.contains(entry))
    }

    /// Whether git ignored `path`, or a folder above it.
    fn ignores(&self, path: &str) -> bool {
        let path = path.trim_end_matches('/');
        let as_folder = format!("{path}/");
        let folders = as_folder
            .match_indices('/')
            .map(|(end, _)| &as_folder[..=end]);
        folders
            .chain([path])
            .any(|entry| self.ignored.contains(entry) && !self.is_parent(entry))
    }

    /// Whether `entry` is a folder that git lists only because all that it held was ignored. A new
    /// file in it is not.
    fn is_parent(&self, entry: &str) -> bool {
        let next = self.ignored.range(entry.to_owned()..).nth(1);
        entry.ends_with('/') && next.is_some_and(|next| next.starts_with(entry))
    }
}

impl Worktree {
    /// Notes the files that are here besides the tracked ones.
    pub fn snapshot_untracked(&self) -> Result<UntrackedSnapshot> {
        let mut lent = BTreeMap::new();
        for path in self.lent_files()? {
            lent.insert(path.clone(), file::stamp(&self.path().join(path)));
        }
        let mut folders = self.beside_the_index()?;
        folders.retain(|entry| entry.ends_with(b"/"));
        Ok(UntrackedSnapshot {
            folders: folders.into_iter().collect(),
            untracked: self.untracked()?,
            ignored: ignored(self.git())?,
            lent,
        })
    }

    /// Stages what a command has done on top of `head`, its own commits included.
    ///
    /// Task records are left out, and so are the files in `known`, which were there before it ran.
    /// Whatever else is left out is noted among the [omissions](Self::omissions).
    pub fn stage_work(&self, head: Oid, known: &UntrackedSnapshot) -> Result<()> {
        let start = self.last_tree.get().unwrap_or(head);
        self.git()
            .args(["update-ref", "--no-deref", "HEAD", &head.to_string()])
            .run()?;
        self.unstage_nested_repositories(start)?;
        let mut new = self.new_files(known)?;

        let mut changed = self.changed_since(start)?;
        changed.extend(new.iter().cloned());
        self.remove_special_files(&changed);
        // This comes before the staging, so that no secret even becomes an object.
        let private = self.find_private(start, &changed)?;
        self.undo(start, &private)?;
        new.retain(|path| !private.contains(path));
        for (path, stamp) in &known.lent {
            let is_edited = file::stamp(&self.path().join(path)) != *stamp;
            if is_edited && !self.is_in_tree(start, path.as_bytes()) {
                self.note_omission(path, Omission::Lent);
            }
        }

        // What was left out of an earlier round may be in order now.
        for path in &new {
            self.omissions.borrow_mut().remove(&spelling(path));
        }

        self.git().args(["add", "--update"]).run()?;
        self.stage(new)?;
        self.git()
            .args(["reset", "--quiet", "HEAD", "--", TASKS])
            .run()?;
        self.mark_records("--skip-worktree")?;
        self.hide_records()
    }

    fn place_of(&self, path: &[u8]) -> PathBuf {
        self.path().join(OsStr::from_bytes(path))
    }

    /// The files that git neither tracks nor ignores. Another repository is one path, ending in `/`.
    fn untracked(&self) -> Result<BTreeSet<GitPath>> {
        let paths = self
            .git()
            .args(["ls-files", "--others", "--exclude-standard", "-z"])
            .entries()?;
        Ok(paths.into_iter().collect())
    }

    /// The paths in the index or in `start` that may no longer be as `start` has them.
    fn changed_since(&self, start: Oid) -> Result<Vec<GitPath>> {
        self.git()
            .args(["diff-index", "--name-only", "-z", "--ignore-submodules"])
            .args([&start.to_string(), "--"])
            .entries()
    }

    /// The untracked files that are the command's work.
    fn new_files(&self, known: &UntrackedSnapshot) -> Result<Vec<GitPath>> {
        let mut output = self.build_output();
        let mut opened = HashSet::new();
        // Each repository that is opened shows more files, and perhaps another repository.
        loop {
            let mut files = Vec::new();
            let opened_before = opened.len();
            for path in self.untracked()?.difference(&known.untracked) {
                let name = spelling(path);
                if let Some(folder) = output.folder_of(&name) {
                    if !output.is_cache(folder) {
                        self.note_omission(&format!("{folder}/"), Omission::BuildOutput);
                    }
                } else if known.lent.contains_key(&name) {
                    self.note_omission(&name, Omission::Lent);
                } else if known.ignores(&name) {
                    // What was ignored is the user's, also if the command has changed the rules.
                    self.note_omission(&name, Omission::Ignored);
                } else if name.ends_with('/') {
                    file::remove(&self.place_of(path).join(".git"));
                    self.note_omission(&format!("{name}.git"), Omission::NestedRepository);
                    opened.insert(name);
                } else {
                    files.push(path.clone());
                }
            }
            if opened.len() == opened_before {
                return Ok(files);
            }
        }
    }

    /// Takes back `git add` of a nested repository, which stages a commit that no clone could get
    /// in place of its files. A submodule that `.gitmodules` declares stays.
    fn unstage_nested_repositories(&self, start: Oid) -> Result<()> {
        let mut added = self
            .git()
            .args(["diff-index", "--cached", "--name-only", "-z"])
            .args(["--diff-filter=AT", "--ignore-submodules=none"])
            .args([&start.to_string(), "--"])
            .entries()?;
        added.retain(|path| self.place_of(path).join(".git").exists());
        if added.is_empty() {
            return Ok(());
        }
        let declared = self.declared_submodules();
        added.retain(|path| !declared.contains(&spelling(path)));
        self.git()
            .args(["update-index", "--force-remove", "-z", "--stdin"])
            .paths(added)
            .run()
    }

    fn declared_submodules(&self) -> Vec<String> {
        if !self.path().join(".gitmodules").is_file() {
            return Vec::new();
        }
        // Each entry is a key, a newline and a value. Git fails if there are none.
        let entries = self
            .git()
            .args(["config", "-z", "--file", ".gitmodules"])
            .args(["--get-regexp", r"^submodule\..*\.path$"])
            .text_entries()
            .unwrap_or_default();
        entries
            .iter()
            .filter_map(|entry| Some(entry.split_once('\n')?.1.to_owned()))
            .collect()
    }

    /// Removes a pipe or a socket that has taken a tracked file's place, since `git add` fails on it.
    fn remove_special_files(&self, paths: &[GitPath]) {
        for path in paths {
            let name = spelling(path);
            if let Ok(place) = self.resolve(&name)
                && file::is_special(&place)
            {
                file::remove(&place);
                self.note_omission(&name, Omission::NotAFile);
            }
        }
    }

    /// Those of `paths` that are lent files, or copies of one.
    fn find_private(&self, start: Oid, paths: &[GitPath]) -> Result<BTreeSet<GitPath>> {
        let lent_files = self.lent_files()?;
        let mut private = BTreeSet::new();
        if lent_files.is_empty() || paths.is_empty() {
            return Ok(private);
        }
        let mut candidates = Vec::new();
        for path in paths {
            let name = spelling(path);
            let place = self.place_of(path);
            if lent_files.contains(&name) && !self.is_in_tree(start, path) {
                self.note_omission(&name, Omission::Lent);
                private.insert(path.clone());
            } else if !place.is_symlink()
                && let Some(content) = read_start(&name, &place, SEARCHED_BYTES)
            {
                candidates.push((path, content));
            }
        }
        for lent in lent_files {
            // The user's own file is read, since the command may have moved or edited ours.
            let Some(content) = read_start(lent, &self.owner().join(lent), COMPARED_BYTES) else {
                continue;
            };
            let original = PrivateFile::new(content);
            for (path, candidate) in &candidates {
                if !private.contains(*path) && self.is_leak(start, &original.likeness(candidate))? {
                    self.note_omission(&spelling(path), Omission::CopyOf(lent.clone()));
                    private.insert(path.to_vec());
                }
            }
        }
        Ok(private)
    }

    /// Whether a likeness rests on text that `start` does not hold already. A `.env` is often made
    /// from a committed example, and those lines are no secret.
    fn is_leak(&self, start: Oid, likeness: &Likeness) -> Result<bool> {
        Ok(likeness.is_backup
            || self.count_absent(start, &likeness.secrets)? > 0
            || self.count_absent(start, &likeness.lines)? * 2 > likeness.lines.len())
    }

    /// How many of these texts are in no file of `tree`. Each is one line.
    fn count_absent(&self, tree: Oid, texts: &[String]) -> Result<usize> {
        if texts.is_empty() {
            return Ok(0);
        }
        // They go by standard input, since other users can read a command's arguments.
        let output = self
            .git()
            .args(["grep", "-h", "-I", "--no-color", "--fixed-strings"])
            .args(["-f", "-", &tree.to_string(), "--"])
            .input(texts.join("\n"))
            .output()?;
        let found = crate::text::decode(&output.stdout);
        let absent = texts.iter().filter(|text| !found.contains(text.as_str()));
        Ok(absent.count())
    }

    fn is_in_tree(&self, tree: Oid, path: &[u8]) -> bool {
        let name = [format!("{tree}:").as_bytes(), path].concat();
        self.git()
            .args(["rev-parse", "--verify", "--quiet"])
            .arg(OsStr::from_bytes(&name))
            .succeeds()
    }

    /// Makes these paths as `start` has them, in the index and on the disk.
    fn undo(&self, start: Oid, paths: &BTreeSet<GitPath>) -> Result<()> {
        for path in paths {
            if self.is_in_tree(start, path) {
                self.git()
                    .args(["--literal-pathspecs", "restore", "--staged", "--worktree"])
                    .args(["--source", &start.to_string(), "--"])
                    .arg(OsStr::from_bytes(path))
                    .run()?;
                continue;
            }
            self.git()
                .args(["update-index", "--force-remove", "--"])
                .arg(OsStr::from_bytes(path))
                .run()?;
            // The checks still need a lent file itself.
            if !self.lent_files()?.contains(&spelling(path)) {
                file::remove(&self.place_of(path));
            }
        }
        Ok(())
    }
}

/// Reads up to `limit` bytes of the file at `place`, if that is a regular file.
fn read_start(name: &str, place: &Path, limit: usize) -> Option<Content> {
    let mut bytes = Vec::new();
    let mut start = file::open(place).ok()?.take(limit as u64);
    start.read_to_end(&mut bytes).ok()?;
    Some(Content::new(name, &bytes))
}
