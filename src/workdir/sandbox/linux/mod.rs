//! Namespaces and Landlock. Either confines writes and hides secrets by itself; namespaces also
//! give the command a network and a process tree of its own.

#![expect(unsafe_code, reason = "system calls that no safe wrapper offers")]

mod mounts;
mod network;
mod rules;

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::{fs, io};

use rustix::mount::{self, MountFlags};
use rustix::process::{self, Signal};
use rustix::thread::{self, CapabilitiesSecureBits, UnshareFlags};

pub use rules::closes_ports;

use super::{Mechanism, Plan};
use network::Relay;

/// Confines this process as `plan` says, and runs `script` below it.
pub fn run(plan: &Plan, script: &str) -> io::Result<ExitStatus> {
    let mut plan = plan.clone();
    // The folder is entered anew afterwards, since the mounts may cover it.
    let folder = std::env::current_dir()?;
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    let mut relay = None;
    if plan.mechanism != Mechanism::Landlock {
        relay = enter_namespaces(&plan)?;
        let throwaway = mounts::arrange(&plan)?;
        // Landlock would otherwise refuse the writes that these mounts are there to take.
        plan.writable.extend(throwaway);
    }
    // The outer shell is the namespace's first process: it reaps orphans, and its end ends them.
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", "/bin/sh -c \"$0\"; exit $?", script])
        .current_dir(folder);
    // SAFETY: the only other thread, the relay's, sleeps until `start`. So no lock is held at the
    // fork, and the child may allocate.
    let mut child = unsafe { command.pre_exec(move || confine_child(&plan)) }.spawn()?;
    if let Some(relay) = relay {
        relay.start();
    }
    child.wait()
}

/// Returns the relay to the machine's ports, if the plan opens any.
fn enter_namespaces(plan: &Plan) -> io::Result<Option<Relay>> {
    become_own_user()?;
    let spaces = UnshareFlags::NEWNS | UnshareFlags::NEWPID | UnshareFlags::NEWIPC;
    if plan.network {
        unshare(spaces)?;
        return Ok(None);
    }
    // The relay's thread must start while we are still in the machine's network.
    let mut relay = (!plan.ports.is_empty()).then(Relay::prepare);
    unshare(spaces | UnshareFlags::NEWNET)?;
    network::raise_loopback()?;
    if let Some(relay) = &mut relay {
        relay.listen(&plan.ports)?;
    }
    Ok(relay)
}

/// The last steps, which only the first process of the new namespace can take.
fn confine_child(plan: &Plan) -> io::Result<()> {
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    if plan.mechanism != Mechanism::Landlock {
        // A new /proc shows no outside process, and so none of their environments.
        let flags = MountFlags::NOSUID | MountFlags::RDONLY;
        mount::mount("proc", "/proc", "proc", flags, None)?;
        // Root would otherwise keep the right to undo the mounts.
        thread::set_capabilities_secure_bits(
            CapabilitiesSecureBits::NO_ROOT | CapabilitiesSecureBits::NO_ROOT_LOCKED,
        )?;
    }
    // Landlock and seccomp require this of an unprivileged process.
    thread::set_no_new_privs(true)?;
    if plan.mechanism == Mechanism::Namespaces {
        return Ok(());
    }
    rules::enforce(plan)
}

fn unshare(spaces: UnshareFlags) -> io::Result<()> {
    // SAFETY: the call is unsafe only with `FILES`, which would split the table of descriptors.
    Ok(unsafe { thread::unshare_unsafe(spaces) }?)
}

/// Enters a user namespace with the same ids, in which we may mount. The process must have one thread.
fn become_own_user() -> io::Result<()> {
    let user = process::geteuid().as_raw();
    let group = process::getegid().as_raw();
    unshare(UnshareFlags::NEWUSER)?;
    // The kernel lets an unprivileged process write `gid_map` only after this.
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
}

/// Turns a raw system call's result into an error where it is one.
fn checked(result: libc::c_long) -> io::Result<()> {
    if result < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}
