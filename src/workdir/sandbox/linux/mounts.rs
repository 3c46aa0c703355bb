//! The files that a command sees in its own mount namespace.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::mount::{self, MountFlags, MountPropagationFlags, UnmountFlags};

use super::checked;
use crate::workdir::sandbox::{Plan, View};

/// Mounts what the plan asks for. Returns the folders that can be written although nothing written
/// there lasts.
pub fn arrange(plan: &Plan) -> io::Result<Vec<PathBuf>> {
    mount::mount_change(
        "/",
        MountPropagationFlags::PRIVATE | MountPropagationFlags::REC,
    )?;
    let throwaway = match &plan.view {
        Some(view) => narrow(view).map(|()| view.covered.clone()),
        None => overlay_all(plan),
    }?;
    // A secret that the view has covered no longer exists, and has no place to mount on.
    for secret in plan.hidden.iter().filter(|secret| secret.exists()) {
        if secret.is_dir() {
            empty(secret)
        } else {
            mount::mount_bind("/dev/null", secret)
        }?;
    }
    set_read_only(Path::new("/"), true, libc::AT_RECURSIVE)?;
    // This is not recursive, because what is mounted inside a throwaway folder is real.
    for folder in &throwaway {
        set_read_only(folder, false, 0)?;
    }
    // Being read-only is a property of a mount, so each writable folder is made a mount of its own.
    for folder in plan.all_writable() {
        mount::mount_bind_recursive(folder, folder)?;
        set_read_only(folder, false, libc::AT_RECURSIVE)?;
    }
    let shared_memory = Path::new("/dev/shm");
    if shared_memory.is_dir()
        && !plan
            .all_writable()
            .any(|folder| folder.starts_with(shared_memory))
    {
        empty(shared_memory)?;
    }
    Ok(throwaway)
}

fn empty(folder: &Path) -> rustix::io::Result<()> {
    mount::mount("tmpfs", folder, "tmpfs", MountFlags::NOSUID, None)
}

/// Leads to a file also after its path has been covered.
fn handle(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

/// Returns those of the plan's throwaway folders that the kernel could cover. It refuses one that
/// has other mounts inside.
fn overlay_all(plan: &Plan) -> io::Result<Vec<PathBuf>> {
    // These are opened first, since an overlay may cover their paths.
    let real = plan
        .all_writable()
        .map(|path| Ok((path, File::open(path)?)))
        .collect::<io::Result<Vec<_>>>()?;
    let mut covered = Vec::new();
    for folder in &plan.throwaway {
        if !is_in(folder, &covered) && !is_in(folder, &plan.allowed) && overlay(folder)? {
            covered.push(folder.clone());
        }
    }
    // The writable folders must stay real, also inside one that is now covered.
    for (path, file) in real.iter().filter(|(path, _)| is_in(path, &covered)) {
        mount::mount_bind_recursive(handle(file), *path)?;
    }
    Ok(covered)
}

fn is_in(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

/// Lets the folder keep its look, while what is written to it goes to memory. Returns whether it could.
fn overlay(folder: &Path) -> io::Result<bool> {
    let Ok(lower) = File::open(folder) else {
        return Ok(false);
    };
    empty(folder)?;
    let memory = File::open(folder)?;
    let upper = format!("{}/upper", handle(&memory));
    let work = format!("{}/work", handle(&memory));
    fs::create_dir(&upper)?;
    fs::create_dir(&work)?;
    fs::set_permissions(&upper, lower.metadata()?.permissions())?;
    let options = CString::new(format!(
        "lowerdir={},upperdir={upper},workdir={work},userxattr",
        handle(&lower)
    ))?;
    let is_covered =
        mount::mount("overlay", folder, "overlay", MountFlags::NOSUID, &*options).is_ok();
    // Without the overlay, the tmpfs would leave the folder looking empty.
    if !is_covered {
        mount::unmount(folder, UnmountFlags::DETACH)?;
    }
    Ok(is_covered)
}

/// Empties the view's covered folders. What stays visible is opened first, and put back in its
/// place afterwards.
fn narrow(view: &View) -> io::Result<()> {
    // Without this flag, opening a named pipe would wait for a writer.
    let flags = rustix::fs::OFlags::NONBLOCK | rustix::fs::OFlags::CLOEXEC;
    let mut kept = Vec::new();
    for path in &view.visible {
        if let Ok(handle) = rustix::fs::open(path, flags, rustix::fs::Mode::empty()) {
            kept.push((path, File::from(handle)));
        }
    }
    for folder in &view.covered {
        empty(folder)?;
    }
    for (path, file) in kept.iter().filter(|(path, _)| !path.exists()) {
        let place = if file.metadata()?.is_dir() {
            fs::create_dir_all(path)
        } else {
            fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| fs::write(path, ""))
        };
        // It fails for a link into a covered folder, which works again once its target is back.
        if place.is_ok() {
            mount::mount_bind_recursive(handle(file), *path)?;
        }
    }
    Ok(())
}

fn set_read_only(path: &Path, read_only: bool, flags: libc::c_int) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let (attr_set, attr_clr) = if read_only {
        (libc::MOUNT_ATTR_RDONLY, 0)
    } else {
        (0, libc::MOUNT_ATTR_RDONLY)
    };
    let change = libc::mount_attr {
        attr_set,
        attr_clr,
        propagation: 0,
        userns_fd: 0,
    };
    // SAFETY: the path ends in NUL, the size is the structure's own, and both outlive the call.
    checked(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            flags,
            &raw const change,
            size_of_val(&change),
        )
    })
}
