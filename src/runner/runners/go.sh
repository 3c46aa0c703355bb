# shellcheck shell=sh
# Has `go test` name each test, run only what is selected, and cover the watched files.
# shellcheck disable=SC2086 # Lists have an item on each line, and are split on purpose.

reports=$GIT_AGENT_REPORTS
listing=$reports/$$.go-list
tab=$(printf '\t')
newline='
'

takes_value() {
    case $1 in
    -asmflags | -bench | -benchtime | -buildmode | -compiler | -count | -covermode | -coverpkg) ;;
    -coverprofile | -cpu | -exec | -gccgoflags | -gcflags | -installsuffix | -ldflags | -mod) ;;
    -modfile | -outputdir | -overlay | -p | -parallel | -pgo | -pkgdir | -run | -shuffle) ;;
    -skip | -tags | -timeout | -toolexec | -vet) ;;
    *) return 1 ;;
    esac
}

is_switch() {
    case $1 in
    -a | -asan | -benchmem | -buildvcs | -cover | -failfast | -fullpath | -json | -modcacherw) ;;
    -msan | -race | -short | -trimpath | -v | -work | -x) ;;
    *) return 1 ;;
    esac
}

# Lists the packages, in the columns that go/packages.rs describes. The arguments are flags of `go list`.
list_packages() {
    template="{{.ImportPath}}$tab{{.Dir}}$tab{{.DepOnly}}$tab{{join .Imports \",\"}}$tab"
    template="$template{{join .TestImports \",\"}},{{join .XTestImports \",\"}}$tab"
    template="$template{{if not .DepOnly}}{{join .Deps \",\"}}{{end}}"
    # Single files, and folders outside any module, have no import path to be called by.
    if ! go list -e -buildvcs=false -f "$template" "$@" $build_flags $patterns >"$listing" 2>/dev/null ||
        grep -qE '^(command-line-arguments|_/)' "$listing"; then
        : >"$listing"
    fi
}

# Prints the import paths that the selection names, and those that define a selected title.
selected_packages() (
    set +f
    cut -f1 "$reports/only"
    [ -e "$reports/go-definitions" ] || return 0
    while IFS=$tab read -r package folder is_dependency _; do
        if [ "$is_dependency" = false ] && grep -qsF -f "$reports/go-definitions" "$folder"/*_test.go; then
            echo "$package"
        fi
    done <"$listing"
)

# Prints a line for each `go test` to start: the packages to cover or `-`, then those to test.
# Tests that link no watched package run without coverage, so that Go can use their cached results.
plan() {
    # Before 1.20, Go links each covered package into each test, and so runs its `init` there.
    links_all=''
    case $covers:$(go env GOVERSION) in yes:go1.1[0-9] | yes:go1.1[0-9].*) links_all=yes ;; esac
    { [ -z "$is_partial" ] || selected_packages; } |
        awk -F "$tab" -v is_partial="$is_partial" -v covers="$covers" -v links_all="$links_all" '
        FILENAME ~ /watched$/ {
            folder = ENVIRON["GIT_AGENT_ROOT"] "/" $1
            if (covers && sub(/\/[^\/]*\.go$/, "", folder)) is_watched_folder[folder] = 1
            next
        }
        FILENAME !~ /\.go-list$/ { is_selected[$1] = 1; next }
        $1 ~ / / { next }
        $1 ~ /\.test$/ && substr($1, 1, length($1) - 5) in is_tested {
            gsub(/ [^,]*/, "", $6)
            linked[substr($1, 1, length($1) - 5)] = "," $6 ","
            next
        }
        $2 in is_watched_folder { watched[++watched_count] = $1 }
        $3 == "false" {
            is_tested[$1] = 1
            if (!is_partial || $1 in is_selected) tested[++tested_count] = $1
        }
        END {
            for (t = 1; t <= tested_count; t++) {
                covered = ""
                for (w = 1; w <= watched_count; w++)
                    if (index(linked[tested[t]], "," watched[w] ",")) {
                        covered = covered "," watched[w]
                        if (!is_linked[w]++) all_covered = all_covered "," watched[w]
                    }
                if (covered == "") plain = plain " " tested[t]
                else batches[links_all ? covered : "all"] = batches[links_all ? covered : "all"] " " tested[t]
            }
            for (key in batches) print substr(links_all ? key : all_covered, 2) batches[key]
            if (plain != "") print "-" plain
        }' "$reports/watched" - "$listing"
}

# Runs `go test` with these arguments and exits. It returns if it does not understand them.
run_tests() {
    patterns='' build_flags='' flag='' place=before
    has_filter='' keeps_coverage_apart=''
    case " ${GOFLAGS-}" in *" -run="*) has_filter=yes ;; esac
    case " ${GOFLAGS-}" in *" -cover"* | *" -race"*) keeps_coverage_apart=yes ;; esac
    # Each argument is taken from the front. All but the packages are put back at the end.
    for word; do
        shift
        if [ -n "$flag" ]; then
            word=$flag=$word flag=''
        fi
        case $place:$word in
        rest:*)
            set -- "$@" "$word"
            continue
            ;;
        *:-args | *:--args | *:--) place=rest ;;
        among:-*) place=after ;;
        *:-*) ;;
        before:* | among:*)
            patterns=$patterns$word$newline place=among
            continue
            ;;
        esac
        name=${word%%=*}
        case $name in --?*) name=${name#-} ;; esac
        if takes_value "$name"; then
            case $word in *=*) ;; *) flag=$name && continue ;; esac
        elif ! is_switch "$name" && [ "$place" = before ]; then
            return
        fi
        case $name in
        -c | -o | -n | -list | -fuzz | -trace | -cpuprofile | -memprofile | -blockprofile | -mutexprofile) return ;;
        # An old failure would hide the tests after it.
        -failfast) continue ;;
        -run | -test.run) has_filter=yes ;;
        -mod | -modfile | -overlay | -tags) build_flags=$build_flags$word$newline ;;
        # Our coverage would change the command's own figures. Under the race detector it is slow.
        -cover | -covermode | -coverpkg | -coverprofile | -race)
            [ -z "${GIT_AGENT_MEASURE-}" ] || continue
            [ "$name" != -race ] || build_flags=$build_flags$word$newline
            keeps_coverage_apart=yes
            ;;
        esac
        set -- "$@" "$word"
    done
    [ -z "$flag" ] || return

    covers='' is_partial=''
    if [ -n "$keeps_coverage_apart" ] && [ -z "${GIT_AGENT_MEASURE-}" ]; then
        echo measurable >>"$reports/$$.tsv"
    elif grep -qs "\\.go$tab" "$reports/watched"; then
        covers=yes
    fi
    [ -z "${GIT_AGENT_FAIL_FAST-}" ] || set -- -failfast "$@"
    if [ -e "$reports/only" ]; then
        is_partial=yes
        # A test is repeated to see whether it is flaky, which a cached result would not show.
        set -- -vet=off -count=1 "$@"
        # A second `-run` would replace the command's own, and so bring in tests that it leaves out.
        [ -n "$has_filter" ] || [ ! -e "$reports/go-run" ] || set -- "-run=$(cat "$reports/go-run")" "$@"
    fi

    set -f
    IFS=$newline
    if [ -n "$covers${GIT_AGENT_LEARN-}" ]; then
        list_packages -deps -test
    elif [ -n "$is_partial" ]; then
        list_packages
    fi
    if [ -z "$covers$is_partial" ] || [ ! -s "$listing" ] || ! batches=$(plan); then
        exec go test -v $patterns "$@"
    fi
    [ -n "$batches" ] || printf 'planned\t0\nfinished\n' >>"$reports/$$.tsv"
    status=0 number=0
    for batch in $batches; do
        IFS=' '
        covered=${batch%% *} number=$((number + 1))
        if [ "$covered" = - ]; then
            go test -v ${batch#* } "$@"
        else
            go test -v "-coverpkg=$covered" "-coverprofile=$reports/$$-$number.cover" ${batch#* } "$@"
        fi || status=$?
        [ "$status" = 0 ] || [ -z "${GIT_AGENT_FAIL_FAST-}" ] || break
    done
    exit "$status"
}

# Go takes `-C` only as the first flag, so the folder is changed here.
case ${1-}:${2-}:${3-} in
-C:*:test) cd "$2" && shift 2 || exit ;;
test:-C:*) cd "$3" && shift 3 && set -- test "$@" || exit ;;
test:-C=*) cd "${2#-C=}" && shift 2 && set -- test "$@" || exit ;;
esac
if [ "${1-}" = test ]; then
    shift
    run_tests "$@"
    set -- test -v "$@"
fi
