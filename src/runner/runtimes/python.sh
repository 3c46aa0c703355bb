# shellcheck shell=sh
# Puts our folder back on PYTHONPATH, where a project's script has set that anew.
case :${PYTHONPATH-}: in
*:"$GIT_AGENT_RUNTIMES":*) ;;
*) export PYTHONPATH="$GIT_AGENT_RUNTIMES${PYTHONPATH:+:$PYTHONPATH}" ;;
esac
