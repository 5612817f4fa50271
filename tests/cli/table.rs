//! `table`: the latest record of every key.

use crate::support::Shell;
use crate::support::log::{TestRecord, partition};

#[test]
fn ranges_choose_the_versions_and_filters_come_afterwards() {
    let keyless = TestRecord { second: 4, value: Some(b"no key"), ..TestRecord::default() };
    let first =
        partition().put(0, "a", "open").put(1, "b", "open").put(3, "a", "paid").add(keyless);
    let second = partition().put(0, "c", "open").put(2, "", "empty key").delete(5, "c");
    let other = partition().put(9, "a", "another topic's");
    assert_snapshot!(Shell::with([("t-0", first), ("t-1", second), ("u-0", other)]).transcript(
        r"kseek table t
          kseek table t --deleted -q
          kseek table t --until '2026-03-01 14:00:02'
          kseek table t --contains open -q
          kseek table t --key c
          kseek table t -n 1 --json -q
          kseek table t -n 1 --per-partition --format '%k=%s\n' -q
          kseek table t --count -q
          kseek table t --deleted --count-by value -q
          kseek table t,u --key a -q
          kseek table t -f"
    ));
}

#[test]
fn the_table_is_what_get_gives_for_every_key_in_any_memory() {
    let shell = Shell::demo();
    let keys = r"kseek read orders --format '%k\n' | sort -u";
    let by_get = shell.stdout(&format!("{keys} | kseek get orders --keys-from - | sort"));
    assert_eq!(by_get.lines().count(), 100);
    for tuning in ["", "--memory 1", "--memory 2kB --fetch-size 500 --threads 0"] {
        assert_eq!(shell.stdout(&format!("kseek table orders --deleted {tuning} | sort")), by_get);
    }
}
