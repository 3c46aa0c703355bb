# shellcheck shell=sh
# Has `cargo test` and `cargo nextest run` name every test, and run only what is selected. Packages,
# features and flags stay as they are, since Cargo would build everything again for others.

reports=$GIT_AGENT_REPORTS

# The value of an option that is missing here is taken for a filter, and then all tests run.
takes_value() {
    case $1 in
    -p | --package | --exclude | -F | --features | -j | --jobs | --profile | --target | --target-dir) ;;
    --manifest-path | --message-format | --color | --config | -Z | --bin | --test | --bench | --example) ;;
    -P | --cargo-profile | --retries | -E | --filterset | --filter-expr | --run-ignored) ;;
    --test-threads | --skip | --format) ;;
    *) return 1 ;;
    esac
}

list_crates() {
    cargo ${toolchain:+"$toolchain"} metadata --no-deps --offline --format-version 1 \
        ${manifest:+"--manifest-path=$manifest"} 2>/dev/null
}

# Whether a target that runs has `harness = false`. Such a program may refuse a list of names.
has_own_harness() {
    list_crates | grep -o '"manifest_path":"[^"]*' | cut -d'"' -f4 | while IFS= read -r path; do
        awk -v runs_benches="$runs_benches" '
            /^ *\[/ { runs = runs_benches || $0 !~ /\[bench\]/ }
            runs && /^[^#]*harness *= *false/ { print }' "$path"
    done | grep -q .
}

# Finds out what the arguments ask for. `runner` stays empty if that is not a run of tests.
read_arguments() {
    runner='' command='' option='' toolchain='' manifest='' has_separator='' has_filter=''
    has_skip='' has_targets='' runs_benches='' says_when_to_stop=''
    for word; do
        if [ -n "$option" ]; then
            [ "$option" != --manifest-path ] || manifest=$word
            option=''
            continue
        fi
        case $runner:$command:$word in
        ::+*) toolchain=$word ;;
        *:*:-*) ! takes_value "$word" || option=$word ;;
        ::test | ::t) runner=libtest command=$word ;;
        ::nextest) command=$word ;;
        :nextest:run | :nextest:r) runner=nextest command=$word ;;
        :*) return ;;
        *) has_filter=yes ;;
        esac
        case ${word%%=*} in
        --no-run | --list | -h | --help) runner='' && return ;;
        --) has_separator=yes ;;
        --manifest-path) manifest=${word#*=} ;;
        --no-fail-fast | --fail-fast | --max-fail | --nff | --ff) says_when_to_stop=yes ;;
        --exact | --partition) has_filter=yes ;;
        --skip) has_skip=yes ;;
        --all-targets | --bench | --benches) has_targets=yes runs_benches=yes ;;
        --lib | --bin | --bins | --test | --tests | --example | --examples | --doc) has_targets=yes ;;
        esac
    done
}

read_arguments "$@"
if [ -n "$runner" ]; then
    [ -z "${GIT_AGENT_LEARN-}" ] || list_crates >"$reports/$$.crates"

    # Filters add up, so ours would bring in tests that the command's own leave out.
    filters=''
    if [ -e "$reports/cargo-filters" ] && [ -z "$has_filter" ]; then
        if [ "$runner" = nextest ] || ! has_own_harness; then
            filters=$(cat "$reports/cargo-filters")
        fi
    fi

    added=''
    [ -n "$says_when_to_stop${GIT_AGENT_FAIL_FAST-}" ] || added=--no-fail-fast
    if [ -n "$filters" ] && [ "$runner" = libtest ]; then
        [ -n "$has_targets" ] || [ -e "$reports/cargo-doctests" ] || added="$added --tests"
        # `--exact` would change what `--skip` leaves out too.
        [ -n "$has_skip" ] || [ ! -e "$reports/cargo-exact" ] || filters="--exact $filters"
    fi

    # Each argument is taken from the front, and put back at the end.
    set -f
    for word; do
        shift
        case $word in -q | --quiet) continue ;; esac
        set -- "$@" "$word"
        if [ "$word" = "$command" ]; then
            # shellcheck disable=SC2086 # These are several words.
            set -- "$@" $added
            added=''
        fi
    done
    if [ -n "$filters" ]; then
        export NEXTEST_NO_TESTS=pass
        [ -n "$has_separator" ] || set -- "$@" --
        # shellcheck disable=SC2086 # These are several words.
        set -- "$@" $filters
    fi
fi

# Coverage needs cargo-llvm-cov, which takes the arguments of `cargo test`.
if [ "${1-}" = test ] && command -v cargo-llvm-cov >/dev/null; then
    echo measurable >>"$reports/$$.tsv"
    if [ -n "${GIT_AGENT_MEASURE-}" ] && mkdir "$reports/coverage-$$"; then
        shift
        export CARGO_LLVM_COV_SETUP=no
        set -- llvm-cov --lcov --output-path "$reports/coverage-$$/lcov.info" "$@"
    fi
fi
