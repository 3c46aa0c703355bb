# shellcheck shell=sh
# Puts our script back in RUBYOPT and RUBYLIB, where a project's script has set those anew.
case :${RUBYLIB-}: in
*:"$GIT_AGENT_RUNTIMES":*) ;;
*) export RUBYLIB="$GIT_AGENT_RUNTIMES${RUBYLIB:+:$RUBYLIB}" ;;
esac
case ${RUBYOPT-} in
*git_agent_reporting*) ;;
*) export RUBYOPT="-rgit_agent_reporting ${RUBYOPT-}" ;;
esac
