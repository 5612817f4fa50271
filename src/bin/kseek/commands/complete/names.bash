# Completes a topic, a group or a profile, and fails if the cursor is on anything else.
_kseek_names() {
    local before=${COMP_LINE-} endings ending
    before=${before:0:${COMP_POINT-0}}
    local after=${COMP_LINE:+${COMP_LINE:${#before}}}
    # An alias may hold the flags that say where Kafka is.
    [[ $1 == kseek ]] && before=${BASH_ALIASES[kseek]-kseek}${before#*kseek}
    endings=$(command "$1" __complete "$before" "$after" 2>/dev/null </dev/null) || return
    COMPREPLY=()
    for ending in $endings; do
        COMPREPLY+=("$2${ending#.}")
    done
    compopt +o default +o bashdefault 2>/dev/null
    [[ ${COMPREPLY-} == *: ]] && compopt -o nospace 2>/dev/null
    return 0
}
