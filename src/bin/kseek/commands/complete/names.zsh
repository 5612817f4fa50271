# Completes a topic, a group or a profile, and fails if the cursor is on anything else.
_kseek_names() {
    local endings before="${words[1,CURRENT-1]} $PREFIX" after=" ${words[CURRENT+1,-1]}"
    endings=$(command "${words[1]}" __complete "$before" "$after" 2>/dev/null </dev/null) || return
    local -a names=(${(f)endings})
    names=("$PREFIX"${^names#.})
    compadd -S '' -- ${(M)names:#*:}
    compadd -- ${names:#*:}
    return 0
}
