#!/bin/sh
# Stands first on the PATH under a runner's name, and starts the real one so that it names each test.
# That works behind `make test` too, and where a script sets PYTHONPATH or NODE_OPTIONS anew.
bin=${0%/*} program=${0##*/} rest=$PATH: others=''
while [ -n "$rest" ]; do
    [ "${rest%%:*}" = "$bin" ] || others=$others:${rest%%:*}
    rest=${rest#*:}
done
PATH=${others#:}

case $program:${1-} in
python*:* | pytest:*)
    case :${PYTHONPATH-}: in
    *:"${bin%/*}":*) ;;
    *) export PYTHONPATH="${bin%/*}${PYTHONPATH:+:$PYTHONPATH}" ;;
    esac
    ;;
node:*)
    case ${NODE_OPTIONS-} in
    *"${bin%/*}"*) ;;
    *) export NODE_OPTIONS="--require \"${bin%/*}/preload.cjs\" ${NODE_OPTIONS-}" ;;
    esac
    ;;
go:test)
    shift
    echo measurable >>"$GIT_AGENT_REPORTS/$$.tsv"
    # `-C` must stay first.
    folder=.
    [ "${1-}" != -C ] || { folder=$2 && shift 2; }
    cd "$folder" || exit
    [ -z "${GIT_AGENT_MEASURE-}" ] || set -- -coverpkg=./... "-coverprofile=$GIT_AGENT_REPORTS/$$.cover" "$@"
    set -- test -v "$@"
    ;;
cargo:*)
    # Everything runs, and is named: `--no-fail-fast` comes, and `--quiet` goes.
    previous='' adds=yes
    case " $* " in *" --no-fail-fast "* | *" --fail-fast "* | *" --no-run "*) adds= ;; esac
    case " $* " in " test "* | " +"*" test "* | " -"*" test "* | " nextest run "*)
        for word; do
            shift
            case $word in -q | --quiet) ;; *) set -- "$@" "$word" ;; esac
            case $adds:$previous:$word in yes:*:test | yes:nextest:run)
                set -- "$@" --no-fail-fast
                adds=
                ;;
            esac
            previous=$word
        done
        ;;
    esac
    if [ "${1-}" = test ] && command -v cargo-llvm-cov >/dev/null; then
        echo measurable >>"$GIT_AGENT_REPORTS/$$.tsv"
        if [ -n "${GIT_AGENT_MEASURE-}" ] && mkdir "$GIT_AGENT_REPORTS/coverage-$$"; then
            shift
            export CARGO_LLVM_COV_SETUP=no
            set -- llvm-cov --lcov --output-path "$GIT_AGENT_REPORTS/coverage-$$/lcov.info" "$@"
        fi
    fi
    ;;
esac
exec "$program" "$@"
