# shellcheck shell=sh
# Puts our script back in NODE_OPTIONS, where a project's script has set that anew.
case ${NODE_OPTIONS-} in
*"$GIT_AGENT_RUNTIMES"*) ;;
*) export NODE_OPTIONS="--require \"$GIT_AGENT_RUNTIMES/preload.cjs\" ${NODE_OPTIONS-}" ;;
esac
