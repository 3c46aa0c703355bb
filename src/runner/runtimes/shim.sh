#!/bin/sh
# The start of every shim. A shim stands first on the PATH under a program's name, so it is reached
# from behind `make test` too. One program's own code follows this, and then the real program starts.

# Take the shims off the PATH, or this one would start itself.
bin=${0%/*} rest=$PATH: others=''
while [ -n "$rest" ]; do
    [ "${rest%%:*}" = "$bin" ] || others=$others:${rest%%:*}
    rest=${rest#*:}
done
PATH=${others#:}

# shellcheck disable=SC2034 # The code that follows uses it.
GIT_AGENT_RUNTIMES=${bin%/*}/runtimes
