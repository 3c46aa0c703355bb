//! Which packages each package's tests are built with, as `go list -deps -test` tells.
//!
//! The shim has it write these columns: the import path, the folder, whether the package is only a
//! dependency, its imports, its tests' imports, and all that it links. The program that tests the
//! package `a` is listed as `a.test`, and a package that is built anew for it as `b [a.test]`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::runner::Usage;
use crate::runner::runners::printed::folder_in;

/// The packages inside the worktree, by import path.
pub struct Packages<'a>(BTreeMap<&'a str, Package<'a>>);

struct Package<'a> {
    /// The path from the top of the worktree.
    folder: String,
    imports: BTreeSet<&'a str>,
    test_imports: BTreeSet<&'a str>,
    linked: BTreeSet<&'a str>,
}

impl<'a> Packages<'a> {
    pub fn read(listings: &'a [String], root: &Path) -> Self {
        let mut packages = BTreeMap::new();
        for row in listings.iter().flat_map(|listing| listing.lines()) {
            let fields: Vec<_> = row.split('\t').collect();
            if let [path, folder, _, imports, test_imports, linked] = fields[..]
                && !path.contains(' ')
                && let Some(folder) = folder_in(root, Path::new(folder))
            {
                // A command may run `go test` twice, with other tags or packages.
                let package = packages.entry(path).or_insert_with(|| Package {
                    folder,
                    imports: BTreeSet::new(),
                    test_imports: BTreeSet::new(),
                    linked: BTreeSet::new(),
                });
                package.imports.extend(import_paths(imports));
                package.test_imports.extend(import_paths(test_imports));
                package.linked.extend(import_paths(linked));
            }
        }
        Self(packages)
    }

    /// The path in the worktree of a file that Go calls `import/path/file.go`.
    pub fn path_of_file(&self, name: &str) -> Option<String> {
        let (package, file) = name.rsplit_once('/')?;
        let path = Path::new(&self.0.get(package)?.folder).join(file);
        path.to_str().map(str::to_owned)
    }

    pub fn add_usage(&self, usage: &mut Usage) {
        for (&path, package) in &self.0 {
            usage.add_folder(&package.folder, []);
            let Some(program) = self.0.get(format!("{path}.test").as_str()) else {
                continue;
            };
            usage.add_folder(&package.folder, [path]);
            for linked in &program.linked {
                if *linked != path
                    && let Some(linked) = self.0.get(linked)
                {
                    usage.add_folder(&linked.folder, [path]);
                }
            }
            if self.tests_start_processes(package) {
                usage.add_unwatched(path);
            }
        }
    }

    /// Whether the tests, or a package that only they import, may build and run any of the project.
    fn tests_start_processes(&self, package: &Package) -> bool {
        const EXEC: &str = "os/exec";
        package.test_imports.contains(EXEC)
            || package
                .test_imports
                .difference(&package.linked)
                .filter_map(|path| self.0.get(path))
                .any(|helper| helper.folder != package.folder && helper.imports.contains(EXEC))
    }
}

fn import_paths(list: &str) -> impl Iterator<Item = &str> {
    list.split(',')
        .filter_map(|path| path.split_whitespace().next())
}
