# shellcheck shell=bash
# Git's own completion calls _git_agent for `git agent`.
_git_agent() {
    local first=1 word place=()
    if [[ ${COMP_WORDS[0]} != *git-agent ]]; then
        while ((first < COMP_CWORD)) && [[ ${COMP_WORDS[first]} != agent ]]; do
            [[ ${COMP_WORDS[first]} == -C ]] && place=(-C "${COMP_WORDS[first + 1]/#\~/$HOME}")
            first=$((first + 1))
        done
        first=$((first + 1))
    fi
    COMPREPLY=()
    # Git allows $ and ; in a branch's name, and bash inserts a candidate as it is.
    while IFS= read -r word; do
        COMPREPLY+=("$(printf %q "$word") ")
    done < <(git-agent "${place[@]}" complete -- "${COMP_WORDS[@]:first:COMP_CWORD-first}" "${COMP_WORDS[COMP_CWORD]}" 2>/dev/null)
}
complete -o bashdefault -o default -o nospace -F _git_agent git-agent
