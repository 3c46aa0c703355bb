//! Landlock's rules. Without namespaces they, and a seccomp filter, also close what they can of the
//! network.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetError, RulesetStatus, Scope, path_beneath_rules,
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use crate::file;
use crate::workdir::sandbox::{Mechanism, Plan, services};

/// Devices and shared memory that ordinary programs open for writing.
const DEVICES: [&str; 6] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/shm",
];

/// Whether Landlock knows of TCP, as it does from Linux 6.7.
pub fn closes_ports() -> bool {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessNet::ConnectTcp)
        .is_ok()
}

/// Restricts this process for good.
pub fn enforce(plan: &Plan) -> io::Result<()> {
    let is_alone = plan.mechanism == Mechanism::Landlock;
    if landlock(plan, is_alone).map_err(io::Error::other)? == RulesetStatus::NotEnforced {
        return Err(io::ErrorKind::Unsupported.into());
    }
    if is_alone && plan.closes_sockets {
        refuse_unix_sockets().map_err(io::Error::other)?;
    }
    Ok(())
}

fn landlock(plan: &Plan, is_alone: bool) -> Result<RulesetStatus, RulesetError> {
    // Later versions also govern Unix sockets, which the system's name services need.
    let abi = ABI::V6;
    let mut rules = Ruleset::default()
        .handle_access(AccessFs::from_all(abi))?
        .scope(Scope::from_all(abi))?;
    let mut ports = Vec::new();
    if is_alone && !plan.network && closes_ports() {
        rules = rules.handle_access(AccessNet::ConnectTcp)?;
        // A rule names no host, and a test's own server may take any port that is free.
        let taken = services::listening();
        ports.extend(
            (1024..=u16::MAX)
                .filter(|port| !taken.contains(port))
                .chain(plan.ports.iter().copied()),
        );
    }
    // With namespaces, the mounts have already hidden these.
    let hidden: &[_] = if is_alone { &plan.hidden } else { &[] };
    // Full access to a folder would let the secrets in it be read, so such a one is only writable.
    let (around_secrets, allowed): (Vec<_>, Vec<_>) = plan
        .allowed
        .iter()
        .partition(|folder| hidden.iter().any(|secret| secret.starts_with(folder)));
    let writable = plan
        .writable
        .iter()
        .chain(allowed)
        .map(PathBuf::as_path)
        .chain(DEVICES.map(Path::new));
    let readable = match &plan.view {
        // With namespaces, the mounts have already made the view.
        Some(view) if is_alone => {
            let mut readable = all_but(Path::new("/"), &[hidden, &view.covered].concat());
            readable.extend(view.visible.iter().flat_map(|path| all_but(path, hidden)));
            readable
        }
        _ => all_but(Path::new("/"), hidden),
    };
    let rules = rules
        .create()?
        .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(abi)))?
        .add_rules(path_beneath_rules(writable, AccessFs::from_all(abi)))?
        .add_rules(path_beneath_rules(
            around_secrets,
            AccessFs::from_write(abi),
        ))?
        .add_rules(
            ports
                .into_iter()
                .map(|port| Ok::<_, RulesetError>(NetPort::new(port, AccessNet::ConnectTcp))),
        )?;
    Ok(rules.restrict_self()?.ruleset)
}

/// Landlock only grants, so hiding a path means granting each of its ancestors' other children. A
/// symlink needs no grant: its target has one, or is hidden.
fn all_but(path: &Path, hidden: &[PathBuf]) -> Vec<PathBuf> {
    if path.is_symlink() || hidden.iter().any(|secret| secret == path) {
        Vec::new()
    } else if hidden.iter().any(|secret| secret.starts_with(path)) {
        file::children(path)
            .flat_map(|child| all_but(&child, hidden))
            .collect()
    } else {
        vec![path.into()]
    }
}

/// A filter cannot read the path that a socket connects to, so none can be made. Connected pairs can.
fn refuse_unix_sockets() -> Result<(), seccompiler::Error> {
    let is_unix = SeccompCondition::new(
        0,
        SeccompCmpArgLen::Dword,
        SeccompCmpOp::Eq,
        libc::AF_UNIX as u64,
    )?;
    // io_uring makes sockets too.
    let calls = [
        (libc::SYS_socket, vec![SeccompRule::new(vec![is_unix])?]),
        (libc::SYS_io_uring_setup, Vec::new()),
    ];
    // x86-64 has a second number for each call.
    let twins = calls
        .clone()
        .map(|(number, rules)| (number | 0x4000_0000, rules));
    let filter = SeccompFilter::new(
        calls.into_iter().chain(twins).collect::<BTreeMap<_, _>>(),
        SeccompAction::Allow,
        SeccompAction::Errno(libc::EAFNOSUPPORT as u32),
        std::env::consts::ARCH.try_into()?,
    )?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}
