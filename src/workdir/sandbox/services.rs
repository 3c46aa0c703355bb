//! What else runs on this machine.

use std::collections::BTreeSet;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

/// The TCP ports that something listens on. Only Linux tells.
pub fn listening() -> BTreeSet<u16> {
    let mut ports = BTreeSet::new();
    for table in ["/proc/net/tcp", "/proc/net/tcp6"] {
        let rows = std::fs::read_to_string(table).unwrap_or_default();
        ports.extend(rows.lines().filter_map(listening_port));
    }
    ports
}

/// A row has its number, the local address, the remote one and the state, all in hexadecimal.
fn listening_port(row: &str) -> Option<u16> {
    const LISTEN: &str = "0A";
    match row.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, LISTEN, ..] => u16::from_str_radix(local.rsplit(':').next()?, 16).ok(),
        _ => None,
    }
}

/// Whether `path` is, or holds, a container engine's socket that this user may use. Whoever can
/// start a container can write any file.
pub fn is_container_engine(path: &Path) -> bool {
    const NAMES: [&str; 5] = [
        "docker.sock",
        "podman.sock",
        "podman/podman.sock",
        "containerd.sock",
        "desktop/docker.sock",
    ];
    NAMES
        .iter()
        .any(|name| path.ends_with(name) && is_usable(path) || is_usable(&path.join(name)))
}

fn is_usable(socket: &Path) -> bool {
    socket
        .metadata()
        .is_ok_and(|data| data.file_type().is_socket())
        && rustix::fs::access(socket, rustix::fs::Access::WRITE_OK).is_ok()
}
