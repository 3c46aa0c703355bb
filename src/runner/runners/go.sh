# shellcheck shell=sh
# Has `go test` name each test, and write its coverage when that is asked for.
if [ "${1-}" = test ]; then
    shift
    echo measurable >>"$GIT_AGENT_REPORTS/$$.tsv"
    # Go takes `-C` only as the first flag, so the folder is changed here.
    folder=.
    [ "${1-}" != -C ] || { folder=$2 && shift 2; }
    cd "$folder" || exit
    [ -z "${GIT_AGENT_MEASURE-}" ] || set -- -coverpkg=./... "-coverprofile=$GIT_AGENT_REPORTS/$$.cover" "$@"
    set -- test -v "$@"
fi
