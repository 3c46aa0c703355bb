# shellcheck shell=sh
# Has `cargo test` and `cargo nextest run` run and name every test: `--no-fail-fast` comes, and `--quiet` goes.
previous='' adds=yes
case " $* " in *" --no-fail-fast "* | *" --fail-fast "* | *" --no-run "*) adds= ;; esac
case " $* " in " test "* | " +"*" test "* | " -"*" test "* | " nextest run "*)
    # Each argument is taken from the front, and put back at the end.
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

# Coverage needs cargo-llvm-cov, which takes the arguments of `cargo test`.
if [ "${1-}" = test ] && command -v cargo-llvm-cov >/dev/null; then
    echo measurable >>"$GIT_AGENT_REPORTS/$$.tsv"
    if [ -n "${GIT_AGENT_MEASURE-}" ] && mkdir "$GIT_AGENT_REPORTS/coverage-$$"; then
        shift
        export CARGO_LLVM_COV_SETUP=no
        set -- llvm-cov --lcov --output-path "$GIT_AGENT_REPORTS/coverage-$$/lcov.info" "$@"
    fi
fi
