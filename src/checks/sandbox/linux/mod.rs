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

pub fn run(plan: &Plan, script: &str) -> io::Result<ExitStatus> {
    let (mut plan, folder) = (plan.clone(), std::env::current_dir()?);
    let isolated = plan.mechanism != Mechanism::Landlock;
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    let mut relay = None;
    if isolated {
        become_own_user()?;
        relay = (!plan.network && !plan.ports.is_empty()).then(Relay::prepare);
        let mut spaces = UnshareFlags::NEWNS | UnshareFlags::NEWPID | UnshareFlags::NEWIPC;
        spaces.set(UnshareFlags::NEWNET, !plan.network);
        unshare(spaces)?;
        if !plan.network {
            network::raise_loopback()?;
        }
        relay
            .iter_mut()
            .try_for_each(|relay| relay.listen(&plan.ports))?;
        let throwaway = mounts::arrange(&plan)?;
        plan.writable.extend(throwaway);
    }
    // The outer shell is the namespace's first process: it reaps orphans, and its end ends them.
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", "/bin/sh -c \"$0\"; exit $?", script])
        .current_dir(folder);
    let prepare = move || {
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        if isolated {
            // A new /proc shows no outside process, and so none of their environments.
            mount::mount(
                "proc",
                "/proc",
                "proc",
                MountFlags::NOSUID | MountFlags::RDONLY,
                None,
            )?;
            // Root would otherwise keep the right to undo the mounts.
            thread::set_capabilities_secure_bits(
                CapabilitiesSecureBits::NO_ROOT | CapabilitiesSecureBits::NO_ROOT_LOCKED,
            )?;
        }
        thread::set_no_new_privs(true)?;
        match plan.mechanism {
            Mechanism::Namespaces => Ok(()),
            _ => rules::enforce(&plan),
        }
    };
    // SAFETY: the only other thread, the relay's, sleeps until `start`. So no lock is held at the
    // fork, and the child may allocate.
    let mut child = unsafe { command.pre_exec(prepare) }.spawn()?;
    relay.into_iter().for_each(Relay::start);
    child.wait()
}

fn unshare(spaces: UnshareFlags) -> io::Result<()> {
    // SAFETY: the call is unsafe only with `FILES`, which would split the table of descriptors.
    Ok(unsafe { thread::unshare_unsafe(spaces) }?)
}

/// The process must have one thread.
fn become_own_user() -> io::Result<()> {
    let (user, group) = (process::geteuid().as_raw(), process::getegid().as_raw());
    unshare(UnshareFlags::NEWUSER)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
}

fn checked(result: libc::c_long) -> io::Result<()> {
    if result < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}
