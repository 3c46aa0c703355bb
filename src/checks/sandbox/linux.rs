//! Namespaces and Landlock. Either confines writes and hides secrets by itself; namespaces also
//! give the command a network and a process tree of its own.

#![expect(unsafe_code, reason = "system calls that no safe wrapper offers")]

use std::ffi::CString;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::{fs, io};

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope, path_beneath_rules,
};
use rustix::mount::{self, MountFlags, MountPropagationFlags};
use rustix::process::{self, Signal};
use rustix::thread::{self, CapabilitiesSecureBits, UnshareFlags};

use super::{Mechanism, Plan, View};

/// Devices and shared memory that ordinary programs open for writing.
const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/ptmx", "/dev/pts", "/dev/shm"];

pub fn run(plan: &Plan, script: &str) -> io::Result<ExitStatus> {
    let isolated = plan.mechanism != Mechanism::Landlock;
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    if isolated {
        isolate(plan)?;
    }
    // The outer shell is the namespace's first process: it reaps orphans, and its end ends them.
    let mut command = Command::new("/bin/sh");
    command.args(["-c", "/bin/sh -c \"$0\"; exit $?", script]).current_dir(std::env::current_dir()?);
    let plan = plan.clone();
    let prepare = move || {
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        if isolated {
            // A new /proc shows no outside process, and so none of their environments.
            mount::mount("proc", "/proc", "proc", MountFlags::NOSUID | MountFlags::RDONLY, None)?;
            // Root would otherwise keep the right to undo the mounts.
            thread::set_capabilities_secure_bits(
                CapabilitiesSecureBits::NO_ROOT | CapabilitiesSecureBits::NO_ROOT_LOCKED,
            )?;
        }
        thread::set_no_new_privs(true)?;
        match plan.mechanism {
            Mechanism::Namespaces => Ok(()),
            _ => landlock(&plan, if isolated { &[] } else { &plan.hidden }),
        }
    };
    // SAFETY: the go-between has one thread, so no lock is held at the fork and the child may allocate.
    unsafe { command.pre_exec(prepare) }.status()
}

fn isolate(plan: &Plan) -> io::Result<()> {
    let (user, group) = (process::geteuid().as_raw(), process::getegid().as_raw());
    let mut spaces =
        UnshareFlags::NEWUSER | UnshareFlags::NEWNS | UnshareFlags::NEWPID | UnshareFlags::NEWIPC;
    spaces.set(UnshareFlags::NEWNET, !plan.network);
    // SAFETY: the call is unsafe only with `FILES`, which would split the table of descriptors.
    unsafe { thread::unshare_unsafe(spaces) }?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    if !plan.network {
        raise_loopback()?;
    }
    mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    plan.view.iter().try_for_each(narrow)?;
    for secret in plan.hidden.iter().filter(|secret| secret.exists()) {
        if secret.is_dir() { empty(secret) } else { mount::mount_bind("/dev/null", secret) }?;
    }
    set_read_only(Path::new("/"), true)?;
    for folder in &plan.writable {
        mount::mount_bind_recursive(folder, folder)?;
        set_read_only(folder, false)?;
    }
    let shared_memory = Path::new("/dev/shm");
    if shared_memory.is_dir() && !plan.writable.iter().any(|folder| folder.starts_with(shared_memory)) {
        empty(shared_memory)?;
    }
    Ok(())
}

fn empty(folder: &Path) -> rustix::io::Result<()> {
    mount::mount("tmpfs", folder, "tmpfs", MountFlags::NOSUID, None)
}

/// What stays visible is opened first, and put back in its place once that is covered.
fn narrow(view: &View) -> io::Result<()> {
    let open = |path| Some((path, fs::File::open(path).ok()?));
    let kept: Vec<(&PathBuf, fs::File)> = view.visible.iter().filter_map(open).collect();
    view.covered.iter().try_for_each(|folder| empty(folder))?;
    for (path, file) in kept.iter().filter(|(path, _)| !path.exists()) {
        let place = match file.metadata()?.is_dir() {
            true => fs::create_dir_all(path),
            false => fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| fs::write(path, "")),
        };
        // It fails for a link into a covered folder, which works again once its target is back.
        if place.is_ok() {
            mount::mount_bind_recursive(format!("/proc/self/fd/{}", file.as_raw_fd()), *path)?;
        }
    }
    Ok(())
}

fn checked(result: libc::c_long) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Applies to every mount at or below `path`.
fn set_read_only(path: &Path, read_only: bool) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let (attr_set, attr_clr) =
        if read_only { (libc::MOUNT_ATTR_RDONLY, 0) } else { (0, libc::MOUNT_ATTR_RDONLY) };
    let change = libc::mount_attr { attr_set, attr_clr, propagation: 0, userns_fd: 0 };
    // SAFETY: the path ends in NUL, the size is the structure's own, and both outlive the call.
    checked(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            libc::AT_RECURSIVE,
            &raw const change,
            size_of_val(&change),
        )
    })
}

fn raise_loopback() -> io::Result<()> {
    let socket = UnixDatagram::unbound()?;
    let mut ifr_name = [0; libc::IFNAMSIZ];
    ifr_name[..2].copy_from_slice(&[b'l' as libc::c_char, b'o' as libc::c_char]);
    let request = libc::ifreq {
        ifr_name,
        ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as libc::c_short },
    };
    // SAFETY: this request only reads an `ifreq`, which outlives the call.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request) }.into())
}

fn landlock(plan: &Plan, hidden: &[PathBuf]) -> io::Result<()> {
    // Later versions also govern Unix sockets, which the system's name services need.
    let abi = ABI::V6;
    let writable = plan.writable.iter().map(PathBuf::as_path).chain(DEVICES.map(Path::new));
    let restrict = || {
        Ruleset::default()
            .handle_access(AccessFs::from_all(abi))?
            .scope(Scope::from_all(abi))?
            .create()?
            .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
            .add_rules(path_beneath_rules(all_but(Path::new("/"), hidden), AccessFs::from_read(abi)))?
            .add_rules(path_beneath_rules(writable, AccessFs::from_all(abi)))?
            .restrict_self()
    };
    match restrict().map_err(io::Error::other)?.ruleset {
        RulesetStatus::NotEnforced => Err(io::ErrorKind::Unsupported.into()),
        _ => Ok(()),
    }
}

/// Landlock only grants, so hiding a path means granting each of its ancestors' other children. A
/// symlink needs no grant: its target has one, or is hidden.
fn all_but(path: &Path, hidden: &[PathBuf]) -> Vec<PathBuf> {
    if path.is_symlink() || hidden.iter().any(|secret| secret == path) {
        Vec::new()
    } else if hidden.iter().any(|secret| secret.starts_with(path)) {
        path.read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .flat_map(|entry| all_but(&entry.path(), hidden))
            .collect()
    } else {
        vec![path.into()]
    }
}
