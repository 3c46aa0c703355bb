//! What else runs on this machine.

use std::collections::BTreeSet;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

/// The TCP ports that something listens on. Only Linux tells.
pub fn listening() -> BTreeSet<u16> {
    let port = |row: &str| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, "0A", ..] => u16::from_str_radix(local.rsplit(':').next()?, 16).ok(),
        _ => None,
    };
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"]
        .into_iter()
        .flat_map(std::fs::read_to_string);
    tables
        .flat_map(|table| table.lines().filter_map(port).collect::<Vec<_>>())
        .collect()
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
    let is_usable = |socket: &Path| {
        socket
            .metadata()
            .is_ok_and(|data| data.file_type().is_socket())
            && rustix::fs::access(socket, rustix::fs::Access::WRITE_OK).is_ok()
    };
    NAMES
        .iter()
        .any(|name| path.ends_with(name) && is_usable(path) || is_usable(&path.join(name)))
}
