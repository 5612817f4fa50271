# Finds the topics, groups or profiles that fit, and fails if the cursor is on anything else.
function __fish_kseek_find_names
    set -l before (commandline --current-process --cut-at-cursor | string collect)
    set -l after (commandline --current-process | string collect | string sub --start (math (string length -- "$before") + 1))
    set -l endings (command kseek __complete "$before" "$after" 2>/dev/null </dev/null)
    or return
    set -l word (commandline --current-token --cut-at-cursor | string replace --regex -- '^(--[a-z]+=|[\'"])' '')
    set -g __fish_kseek_names "$word"(string sub --start 2 -- $endings)
    return 0
end

complete -c kseek -n __fish_kseek_find_names -f -a '$__fish_kseek_names'
complete -c kseek -n __fish_kseek_find_names -s c -l cluster -l topic -l from -l to -l around -x -a '$__fish_kseek_names'
