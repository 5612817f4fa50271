//! `--around`, and `-A`, `-B` and `-C`.

use crate::support::Shell;
use crate::support::log::{TestRecord, partition};

/// Partition 0 has offsets 0 to 19, of which 3, 5 and 15 have the value `hit`. Partition 1 has one
/// more hit, and ends in an open transaction.
fn hits() -> Shell {
    let value = |offset| if [3, 5, 15].contains(&offset) { "hit" } else { "-" };
    let long = (0..20).fold(partition(), |log, it| log.put(it, format!("k{it}"), value(it)));
    let open = TestRecord { second: 30, uncommitted: true, ..TestRecord::default() };
    Shell::with([
        ("t-0", long),
        ("t-1", partition().put(9, "k5", "hit").put(10, "z", "-").add(open)),
    ])
}

#[test]
fn neighbours_come_once_in_stretches() {
    assert_snapshot!(hits().transcript(
        "kseek read t --around 0=10 --format '%o '; echo
         kseek read t --around 0=1,1=0 -B 2 --format '%p@%o '; echo
         kseek read t -p 0 --around 18 -C 1 -A 9 --format '%o '; echo
         kseek read t --around 0=10 -C 1 --contains hit --format '%o '; echo
         kseek read t --around 0=99 -C 2 --format '%o '; echo
         kseek read t --around 1=1 -C 1 --strict --format '%o '; echo
         kseek read t --around 1=0 -C 1 --strict --format '%o '; echo
         kseek read t --around 1=1 -C 1 --format '%o '; echo
         kseek grep t hit -C 1 -q --format '%p@%o '; echo
         kseek grep t hit --oldest-first -p 0 -A 1 --fields offset --json
         kseek grep t nothing -C 1 -q
         kseek get t k5 -n 2 -B 1 -q --csv --fields partition,key
         kseek read t --key k19 -p 0 -B 1"
    ));
}

#[test]
fn max_bytes_covers_the_neighbours_of_all_matches() {
    let shell = Shell::with([(
        "t-0",
        (0..2000).fold(partition(), |log, it| log.put(it, "k", (it % 20).to_string())),
    )]);
    let run = shell.run("kseek grep t '^7$' -C 1 --max-bytes 300kB");
    assert!(run.code == 2 && run.stderr.contains("--max-bytes"), "{}", run.stderr);
    assert_eq!(shell.stdout("kseek grep t '^7$' -C 1").lines().count(), 300);
}

#[test]
fn a_terminal_marks_the_centres() {
    assert_snapshot!(
        hits().on_terminal(80, "NO_COLOR=1 kseek grep t hit -p 0 -C 1 --fields offset,value")
    );
}

#[test]
fn bad_context_flags_are_explained() {
    assert_snapshot!(hits().transcript(
        "kseek read t --around latest
         kseek read t --around 7=1
         kseek read t --around 0=1 -n 3 2>&1 | head -n 1
         kseek grep t hit -C 1 --count 2>&1 | head -n 1
         kseek read t -C
         kseek read -C -t t
         kseek tail t -C 3
         kseek read t -c 5
         kseek read t -c"
    ));
}
