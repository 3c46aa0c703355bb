# shellcheck shell=sh

# Puts our script back in NODE_OPTIONS, where a project's script has set that anew.
case ${NODE_OPTIONS-} in
*"$GIT_AGENT_RUNTIMES"*) ;;
*) export NODE_OPTIONS="--require \"$GIT_AGENT_RUNTIMES/preload.cjs\" ${NODE_OPTIONS-}" ;;
esac

# A few tests can never reach the project's coverage floor, and no script can take back an option of Node's own.
if [ -f "${GIT_AGENT_REPORTS-}/only" ] && [ -z "${GIT_AGENT_REPORTING-}" ]; then
    for word; do
        shift
        [ "$word" = --experimental-test-coverage ] || set -- "$@" "$word"
    done
fi
