# shellcheck shell=bash
# Sourced by a check: runs it again in a folder of its own, outside the checkout and with a scrubbed environment.

if [ -z "${ADOPTION_FOLDER:-}" ]; then
    folder=$(mktemp -d)
    trap 'rm -rf "$folder"' EXIT
    # What stays is how this machine reaches its tools, caches and registries.
    mapfile -t kept < <(env | grep -E '^(CHECKS_TARGET_DIR|HOME|XDG_CACHE_HOME|CARGO_HOME|RUSTUP_[A-Z]+|PIP_[A-Z_]+|HF_[A-Z_]+|REQUESTS_CA_BUNDLE|SSL_CERT_[A-Z]+|[A-Za-z]+_(proxy|PROXY))=')
    env -i "${kept[@]}" PATH="$folder/tools/bin:$PATH" ADOPTION_FOLDER="$folder" bash "$0" "$@"
    exit
fi

cd "$ADOPTION_FOLDER" || exit
export GIT_{AUTHOR,COMMITTER}_NAME=test GIT_{AUTHOR,COMMITTER}_EMAIL=test@example.com

# expect STATUS TEXT COMMAND...: the command is green or red, and prints the text.
expect() {
    local wanted=$1 text=$2 status=green
    shift 2
    "$@" >"$ADOPTION_FOLDER/log" 2>&1 || status=red
    if [ "$status" != "$wanted" ] || [[ $(<"$ADOPTION_FOLDER/log") != *"$text"* ]]; then
        tail -n 60 "$ADOPTION_FOLDER/log"
        echo "error: \`$*\` should be $wanted and print \`$text\`" >&2
        exit 1
    fi
    echo "ok: $*"
}

last_printed() {
    grep -qF -- "$1" "$ADOPTION_FOLDER/log" || {
        cat "$ADOPTION_FOLDER/log"
        echo "error: that should have printed \`$1\`" >&2
        exit 1
    }
}

# Takes grep's arguments.
last_did_not_print() {
    if grep "$@" "$ADOPTION_FOLDER/log"; then
        echo "error: that should not have printed these lines" >&2
        exit 1
    fi
}

commit() {
    git add -A
    git commit -qm "$1"
}
