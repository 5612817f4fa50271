//! `offsets`, `batches` and `topics`.

use crate::support::Shell;
use crate::support::log::{TestRecord, partition};

#[test]
fn offsets_show_bounds_and_the_last_visible_record() {
    let open =
        TestRecord { second: 30, value: Some(b"open"), uncommitted: true, ..TestRecord::default() };
    let shell = Shell::with([
        ("t-0", partition().put(0, "a", "").put(90, "b", "").put(60, "c", "")),
        ("t-1", partition().put(10, "a", "").add(open)),
        ("t-2", partition()),
        ("u-0", partition().put(5, "a", "")),
    ]);
    assert_snapshot!(shell.transcript(
        "kseek offsets t
         kseek offsets t -p 1-2 --json
         kseek offsets t -p 1 --isolation-level read_uncommitted
         kseek offsets '*' -p 0
         kseek offsets t,u --time latest
         kseek offsets t --time -2
         kseek offsets t --time max-timestamp
         kseek offsets t --time '2026-03-01 14:01' --json
         kseek offsets t --time -4
         kseek offsets t -p 3
         kseek topics
         kseek topics 'u*' --json"
    ));
}

#[test]
fn batches_show_headers_and_markers() {
    assert_snapshot!(Shell::on("testdata/clients").transcript(
        "kseek batches java-transactions.none
         kseek batches java-transactions.none --from 4 --to 6 --json
         kseek batches 'java-v[01].gzip' -n 4"
    ));
}

#[test]
fn a_damaged_batch_can_be_stepped_over() {
    let log = partition().put(0, "a", "1").put(1, "b", "2").damaged().put(2, "c", "3");
    assert_snapshot!(
        Shell::with([("t-0", log)]).transcript("kseek batches t \n kseek batches t --from 2")
    );
}
