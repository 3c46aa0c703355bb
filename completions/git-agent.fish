function __git_agent_complete
    set -l words (commandline --tokenize --current-process --cut-at-cursor)
    set -l partial (commandline --current-token --cut-at-cursor)
    set -l own (contains --index -- agent $words; or echo 1)
    set -e words[1..$own]
    git-agent complete -- $words "$partial" 2>/dev/null
end
function __git_agent_has_candidates
    count (__git_agent_complete) >/dev/null
end
complete -c git-agent -f -n __git_agent_has_candidates -a '(__git_agent_complete)'
complete -c git -f -n '__fish_git_using_command agent; and __git_agent_has_candidates' -a '(__git_agent_complete)'
