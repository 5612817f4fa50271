//! `kseek save`, and reading the copy.

use crate::support::Shell;

const SAVE: &str = "kseek save orders copy --log-dir testdata/demo";

#[test]
fn every_command_answers_from_a_whole_copy_as_from_its_source() {
    let shell = Shell::bare();
    shell.stdout(SAVE);
    for line in [
        "get orders order_10086 order_10084 order_1",
        "tail orders",
        "read orders --show-transactions --headers",
        "read orders --since 2026-03-01T14:05Z --until 2026-03-01T14:06Z",
        "grep orders dalia -C 1",
        "table orders",
        "stats orders --json",
        "offsets orders",
        "offsets orders --time 2026-03-01T14:05Z",
        "batches orders --json",
        "transactions orders",
        "topics",
    ] {
        let [source, copy] =
            ["testdata/demo", "copy"].map(|it| shell.run(&format!("kseek {line} --log-dir {it}")));
        assert_eq!((copy.stdout, copy.code), (source.stdout, source.code), "{line}");
    }
    shell.stdout("kseek index orders --log-dir copy");
    let indexed = shell.run("kseek get orders order_1 --log-dir copy --stats");
    assert!(
        indexed.code == 1 && indexed.stderr.contains("the index covered"),
        "{}",
        indexed.stderr
    );
}

#[test]
fn a_copy_says_what_it_lacks() {
    assert_snapshot!(Shell::bare().transcript(&format!(
        "{SAVE} --where /customer=dalia
        {SAVE} --where /customer=dalia --json
        {SAVE}
        kseek read orders --log-dir copy --count
        kseek read orders --log-dir copy --count --where /customer=dalia
        kseek read orders --log-dir copy --count --where /customer=dalia --value-format string
        kseek get orders order_1 --log-dir copy --lenient
        rm -r copy; {SAVE} -q --key order_10086
        kseek get orders order_10086 --log-dir copy --fields offset
        rm -r copy; {SAVE} -q -p 0 --from 10 --to 20
        kseek read orders --log-dir copy --count
        kseek read orders --log-dir copy --count -p 0 --from 10 --to 20
        {SAVE} --key k --partitioner murmur2"
    )));
}

#[test]
fn a_full_disk_or_a_kill_leaves_what_was_saved() {
    // A limit on the size of files ends the process, or with the signal ignored, fails the write.
    for (trap, code) in [("", 153), ("trap '' XFSZ;", 2)] {
        let shell = Shell::bare();
        shell.stdout(&format!("{SAVE} --to 10"));
        let read = |flags| shell.stdout(&format!("kseek read orders {flags}"));
        let failed = shell.run(&format!("{trap} ulimit -c 0 -f 4; {SAVE}; exit $?"));
        assert_eq!(failed.code, code, "{}", failed.stderr);
        assert_eq!(read("--log-dir copy --to 10"), read("--log-dir testdata/demo --to 10"));
        let absent = shell.run("kseek get orders order_1 --log-dir copy");
        assert!(
            absent.code == 2 && absent.stderr.contains("`kseek save` again"),
            "{}",
            absent.stderr
        );
        shell.stdout(SAVE);
        assert_eq!(read("--log-dir copy"), read("--log-dir testdata/demo"));
    }
}

#[test]
fn the_help_lists_only_flags_that_have_an_effect() {
    let help = Shell::bare().stdout("kseek save --help");
    assert!(help.contains("--max-rate") && help.contains("--where"), "{help}");
    for flag in ["--partitioner", "--isolation-level", "--index-dir", "--no-index"] {
        assert!(!help.contains(flag), "{flag}");
    }
}
