use crate::sandbox::{Sandbox, finish};

#[test]
fn an_installed_program_gives_man_the_page_that_git_asks_for() {
    let repo = Sandbox::bare_folder();
    repo.write("bin/.keep", "");
    finish(
        repo.command("cp")
            .args([env!("CARGO_BIN_EXE_git-agent"), "bin/"]),
    )
    .exits(0);
    let path = format!("{}/bin:{}", repo.root.display(), env!("PATH"));
    let git = |word| finish(repo.command("git").args(["agent", word]).env("PATH", &path));

    git("help")
        .exits(0)
        .says("Usage: git agent")
        .says("Every day:\n  task ");
    assert!(
        repo.read("share/man/man1/git-agent.1")
            .contains("\\-\\-criterion")
    );
    if finish(
        repo.command("sh")
            .args(["-c", "command -v man && command -v groff"]),
    )
    .code
        == 0
    {
        git("--help").exits(0).says("git agent task");
    }
}
