# Zsh's completion for git calls _git-agent for `git agent`.
_git-agent() {
    local -a found
    found=(${(f)"$(git-agent complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
    if (($#found)); then compadd -a found; else compset -P '--*='; _files; fi
}
compdef _git-agent git-agent
