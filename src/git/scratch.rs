//! Keeps snapshots of a checkout apart from the repository's objects. Git holds on to a loose object
//! for weeks, whereas these can be deleted as soon as nobody needs them.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use git2::Repository;

use super::command::Git;
use super::{Oid, Repo, store};
use crate::error::{Context, Result};
use crate::file;

/// A store for objects that no ref will lead to.
pub struct ScratchStore {
    /// The repository, as one that writes its objects to this store and reads from both.
    pub repo: Repo,
    objects: PathBuf,
}

impl ScratchStore {
    /// Opens the store in `folder`, and makes it if need be.
    pub fn open(real: &Repo, folder: &Path) -> Result<Self> {
        let objects = folder.join("objects");
        create(real, folder).context(format!("create {}", folder.display()))?;
        let mut repo = Repo::open(&real.git_dir, &real.root, &real.common, real.conventions)?;
        Repository::open_bare(folder)
            .and_then(|bare| repo.store.set_odb(&bare.odb()?))
            .context(format!("open {}", folder.display()))?;
        repo.scratch_objects = Some(objects.clone());
        Ok(Self { repo, objects })
    }

    /// Copies to the repository what it lacks of these trees, which are much like that of `head`.
    pub fn publish(&self, trees: &[Oid], head: Oid) -> Result<()> {
        // `--local` leaves out what is only borrowed from the repository.
        let pack = self
            .repo
            .git()
            .args(["pack-objects", "--quiet", "--stdout", "--revs", "--local"])
            .args(["--window=0", "--missing=allow-any"])
            .input(revisions(trees, head))
            .bytes()?;
        Git::at(&self.repo.root)
            .args(["unpack-objects", "-q"])
            .input(pack)
            .run()
    }

    /// Deletes every object but `blobs` and those of `tree`, which is much like that of `head`.
    pub fn keep_only(&self, tree: Oid, head: Oid, blobs: &[Oid]) -> Result<()> {
        let in_tree = self
            .repo
            .git()
            .args(["rev-list", "--objects", "--no-object-names"])
            .args(["--missing=allow-any", "--stdin"])
            .input(revisions(&[tree], head))
            .ids()?;
        let kept: HashSet<PathBuf> = in_tree
            .iter()
            .chain(blobs)
            .map(|&id| self.path_of(id))
            .collect();
        for folder in file::children(&self.objects).filter(|folder| !folder.ends_with("info")) {
            for object in file::children(&folder).filter(|object| !kept.contains(object)) {
                file::remove(&object);
            }
            // The folder goes only if it is empty.
            let _ = fs::remove_dir(folder);
        }
        Ok(())
    }

    fn path_of(&self, id: Oid) -> PathBuf {
        let name = id.to_string();
        self.objects.join(&name[..2]).join(&name[2..])
    }
}

/// Makes `folder` a bare repository that borrows the objects of `real`.
fn create(real: &Repo, folder: &Path) -> io::Result<()> {
    let alternates = folder.join("objects/info/alternates");
    let borrowed = real.common.join("objects");
    let line = [borrowed.as_os_str().as_bytes(), b"\n"].concat();
    // This file is written last, so it shows that the rest is there.
    if file::read(&alternates).is_ok_and(|found| found == line) {
        return Ok(());
    }
    store::write_bare(folder, real.store.object_format().str())?;
    file::replace(&alternates, &line)
}

/// The input that selects the objects of `trees`, less those of the commit `head`.
fn revisions(trees: &[Oid], head: Oid) -> String {
    let mut input = format!("^{head}^{{tree}}\n");
    for tree in trees {
        input += &format!("{tree}\n");
    }
    input
}
