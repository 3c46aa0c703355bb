//! Installs the scripts that hook the runners, and says which variables make them load.
//!
//! The scripts' folder has `bin/` for the shims, `runtimes/` for what an interpreter loads as it
//! starts, and `runners/` for the reporters, each of which is named after its trigger.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::runners;
use super::runtimes::Runtime;

/// A way into a runner's process.
pub(super) enum Hook {
    /// For a runner that is a program of its own, such as `go`.
    Shim(Shim),
    /// For a runner that is a library of an interpreter, such as pytest.
    Reporter {
        runtime: &'static Runtime,
        /// The module or package whose loading shows that this runner is in use.
        trigger: &'static str,
        script: &'static str,
    },
}

/// A shell script that stands first on the PATH under a program's name, and then starts it.
#[derive(Clone, Copy)]
pub(super) struct Shim {
    pub program: &'static str,
    /// Shell code that changes the arguments and variables before the real program starts.
    pub script: &'static str,
}

/// A change to the environment of a run.
#[derive(Debug, PartialEq)]
pub enum Variable {
    Set(&'static str, OsString),
    Unset(&'static str),
    /// Puts a folder at the front of a list such as PATH.
    PrependFolder(&'static str, PathBuf),
    /// Puts an option at the front of a list that spaces separate, such as NODE_OPTIONS.
    PrependOption(&'static str, String),
}

/// The names of the programs that a shim stands in for.
pub fn shimmed_programs() -> Vec<&'static str> {
    shims().iter().map(|shim| shim.program).collect()
}

/// A digest of all the scripts, since another version of them may report other results.
pub fn scripts_digest() -> u64 {
    let mut hasher = DefaultHasher::new();
    for runtime in runtimes() {
        runtime.scripts.hash(&mut hasher);
    }
    for hook in all_hooks() {
        let (Hook::Reporter { script, .. } | Hook::Shim(Shim { script, .. })) = hook;
        script.hash(&mut hasher);
    }
    hasher.finish()
}

/// Writes every script into `folder`, and returns the variables that hook them into a run.
pub(super) fn install(
    folder: &Path,
    has_program: &dyn Fn(&str) -> bool,
) -> io::Result<Vec<Variable>> {
    let bin = folder.join("bin");
    install_shims(&bin, has_program)?;
    let mut variables = vec![Variable::PrependFolder("PATH", bin)];

    let runtimes_folder = folder.join("runtimes");
    for runtime in runtimes() {
        for (name, script) in runtime.scripts {
            write_script(&runtimes_folder, name, script)?;
        }
        variables.extend((runtime.variables)(&runtimes_folder));
    }

    for hook in all_hooks() {
        if let Hook::Reporter {
            runtime,
            trigger,
            script,
        } = hook
        {
            let name = format!("{trigger}.{}", runtime.extension);
            write_script(&folder.join("runners"), &name, script)?;
        }
    }
    Ok(variables)
}

fn install_shims(bin: &Path, has_program: &dyn Fn(&str) -> bool) -> io::Result<()> {
    const START: &str = include_str!("runtimes/shim.sh");
    for Shim { program, script } in shims() {
        // Scripts ask whether a program is on the PATH, and a shim must not change the answer.
        if has_program(program) {
            let text = format!("{START}\n{script}\nexec {program} \"$@\"\n");
            write_script(bin, program, &text)?;
        } else {
            let _ = fs::remove_file(bin.join(program));
        }
    }
    Ok(())
}

fn write_script(folder: &Path, name: &str, text: &str) -> io::Result<()> {
    let path = folder.join(name);
    // The folder outlives a run, so the script is usually there already.
    if fs::read(&path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    fs::create_dir_all(folder)?;
    fs::write(&path, text)?;
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755))
}

fn all_hooks() -> impl Iterator<Item = Hook> {
    runners::ALL.iter().flat_map(|runner| runner.hooks())
}

/// The runtimes that some runner needs, each once.
fn runtimes() -> Vec<&'static Runtime> {
    let mut runtimes: Vec<&'static Runtime> = Vec::new();
    for hook in all_hooks() {
        if let Hook::Reporter { runtime, .. } = hook
            && !runtimes.iter().any(|known| std::ptr::eq(*known, runtime))
        {
            runtimes.push(runtime);
        }
    }
    runtimes
}

/// The shims of the runtimes and of the runners.
fn shims() -> Vec<Shim> {
    let mut shims = Vec::new();
    for runtime in runtimes() {
        shims.extend_from_slice(runtime.shims);
    }
    for hook in all_hooks() {
        if let Hook::Shim(shim) = hook {
            shims.push(shim);
        }
    }
    shims
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_program_that_is_installed_has_a_shim() {
        let folder = tempfile::tempdir().unwrap();
        install(folder.path(), &|_| true).unwrap();
        install(folder.path(), &|program| program == "go").unwrap();
        let bin = folder.path().join("bin");
        let shims: Vec<_> = crate::file::children(&bin).collect();
        assert_eq!(shims, [bin.join("go")]);
    }
}
