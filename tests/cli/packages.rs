//! The install script and the npm package, around a stand-in for the released program.

use crate::sandbox::{Ran, Sandbox, finish};

/// Assembles a release whose archives start the program under test, and returns its address.
pub fn fake_release(repo: &Sandbox) -> String {
    let program = env!("CARGO_BIN_EXE_git-agent");
    let source = env!("CARGO_MANIFEST_DIR");
    repo.script("../source/git-agent", &format!("exec '{program}' \"$@\""));
    repo.shell(&format!(
        "cd '{source}' && cp -R packaging Cargo.toml README.md LICENSE ~/source && cd ~/source
         . packaging/platform.sh
         mkdir -p target/packages && cd target/packages
         for name in git-agent git-agent-gate; do for system in $(platform) Linux-X64; do
             tar -czf $name-$system.tar.gz -C ../.. git-agent
             shasum --algorithm 256 $name-$system.tar.gz >$name-$system.tar.gz.sha256
         done; done
         ../../packaging/assemble"
    ));
    format!("file://{}/source/target/packages", repo.home.display())
}

/// Changes the archives of the release, and leaves their checksums.
pub fn damage_release(repo: &Sandbox) {
    repo.shell("for file in ~/source/target/packages/*.tar.gz; do echo >>$file; done");
}

fn install(repo: &Sandbox, release: &str) -> Ran {
    let mut shell = repo.command("sh");
    shell.args(["../source/target/packages/install.sh", "../my tools"]);
    finish(shell.env("GIT_AGENT_RELEASE", release))
}

#[test]
#[ignore = "needs curl and npm"]
fn the_install_script_installs_only_what_has_its_checksum() {
    let repo = Sandbox::new();
    let release = fake_release(&repo);
    install(&repo, &format!("{release}/gone"))
        .exits(1)
        .says("could not be downloaded");
    install(&repo, "")
        .exits(0)
        .says("Installed git-agent")
        .says("Add that folder to your PATH");

    damage_release(&repo);
    install(&repo, &release)
        .exits(1)
        .says("does not have its checksum");
    repo.shell("test \"$(ls -A '../my tools')\" = git-agent && '../my tools/git-agent' gate");
}

#[test]
#[ignore = "needs npm"]
fn the_npm_package_holds_the_program() {
    let repo = Sandbox::new();
    fake_release(&repo);
    repo.shell("npm install --global --offline --prefix ~/npm ~/source/target/packages/*.tgz");
    let program = repo.home.join("npm/bin/git-agent");
    finish(repo.command(program.to_str().unwrap()).arg("gate"))
        .exits(0)
        .says("Allowed");
}
