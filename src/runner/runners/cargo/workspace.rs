//! A tiny workspace for the tests of Cargo and nextest.

use crate::runner::fixtures::Project;

/// Starts a command, so that it does not wait for the build folder of the run that tests us.
pub const OWN_BUILD: &str = "unset CARGO_TARGET_DIR CARGO_BUILD_BUILD_DIR;";

/// `my-app` uses `calc`, whose library and program each have a test called `a`.
pub fn workspace() -> Project {
    let library = "/// ```\n/// calc::half(2);\n/// ```\npub fn half(n: u8) -> u8 { n / 2 }\n\
        #[test] fn a() {}\n#[test] fn ab() {}\n";
    let app =
        "[package]\nname = 'my-app'\nedition = '2021'\n[dependencies]\ncalc.path = '../calc'\n";
    Project::new(&[
        (
            "Cargo.toml",
            "[workspace]\nmembers = ['app', 'calc']\nresolver = '2'\n",
        ),
        (
            "calc/Cargo.toml",
            "[package]\nname = 'calc'\nedition = '2021'\n",
        ),
        ("calc/src/lib.rs", library),
        ("calc/src/main.rs", "fn main() {}\n#[test] fn a() {}\n"),
        ("app/Cargo.toml", app),
        ("app/src/lib.rs", "mod tests { #[test] fn runs() {} }\n"),
    ])
}
