//! Looking keys up.

use crate::support::Shell;
use crate::support::log::{TestPartition, TestRecord, partition};

#[test]
fn found_deleted_and_absent_are_different_answers() {
    assert_snapshot!(Shell::demo().transcript(
        "kseek get orders order_10086
         kseek get orders order_10084
         kseek get orders 10086
         kseek get orders 10086 -q
         kseek get orders order_10086 order_10084 order_10086
         kseek get orders order_10084 nope
         kseek get orders order_10086 nope --count
         kseek get orders nope --max-bytes 1"
    ));
}

#[test]
fn versions_come_newest_first() {
    assert_snapshot!(Shell::demo().transcript(
        "kseek get orders order_10086 -n 10
         kseek get orders order_10084 -n 10
         kseek get orders --key order_10086 --until '2026-03-01 14:45'
         kseek get orders order_10086 --until 2026-01-01
         kseek get orders order_10086 --where /status=paid
         kseek get orders order_10086 --where /status=lost
         kseek get orders order_10086 -p 0,1,3
         kseek get orders order_10086 --partitioner murmur2"
    ));
}

#[test]
fn only_a_latest_tombstone_is_a_deletion() {
    let shell = Shell::with([
        (
            "a-0",
            partition()
                .delete(1, "back")
                .put(2, "back", "again")
                .delete(3, "moved")
                .put(4, "split", "a"),
        ),
        ("a-1", partition().put(5, "moved", "here")),
        ("b-0", partition().delete(0, "split").put(9, "only-b", "b")),
    ]);
    assert_snapshot!(shell.transcript(
        "kseek get a back -n 2
         kseek get a moved --per-partition
         kseek get a,b only-b back
         kseek get '*' split"
    ));
}

#[test]
fn keys_are_exact_bytes() {
    let keys = ["k", "k ", "K", "k1", ""]
        .iter()
        .fold(partition(), |log, key| log.put(0, key, format!("<{key}>")));
    let shell = Shell::with([(
        "t-0",
        keys.add(TestRecord { value: Some(b"no key"), ..TestRecord::default() }),
    )]);
    assert_eq!(shell.stdout("kseek get t k 'k ' K k1 '' -n 9 --format %s"), "<k><k ><K><k1><>");
}

#[test]
fn a_list_of_keys_reads_the_same_however_it_was_saved() {
    let clean = "order_10001\nbjörn\norder_10086\norder_10001\nC:\\lost\n";
    let marked = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect();
    let files: [Vec<u8>; 7] = [
        clean.into(),
        clean.trim_end().into(),
        clean.replace('\n', "\r").into(),
        clean.replace('\n', "\n\r\n \n").into(),
        marked.clone().into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    let shell = Shell::demo();
    for file in files {
        shell.write("ids", file);
        for source in ["ids", "- <ids"] {
            let found = shell.run(&format!("kseek get orders --keys-from {source} --format '%k '"));
            let absent = shell.run(&format!("kseek get orders --keys-from {source} --absent"));
            assert_eq!((&*found.stdout, found.code), ("order_10001 order_10086 ", 1));
            assert_eq!((&*absent.stdout, absent.code), ("björn\nC:\\lost\n", 1));
        }
    }
}

#[test]
fn key_lists_and_their_errors() {
    assert_snapshot!(Shell::demo().transcript(
        r#"kseek get orders order_10001 order_10002 --absent
           kseek get orders a order_10001 b --absent --json
           kseek get orders a order_10001 b --absent --count -q
           printf 'order_10001\n"order_10002"\n' | kseek get orders --keys-from - --absent
           printf 'order_10001\norder_10002,paid\n' | kseek get orders --keys-from - --absent
           printf 'a\nbj\xf6rn\n' | kseek get orders --keys-from -
           printf 'a\0b\0' | kseek get orders --keys-from -
           printf '1\n\nx\n' | kseek get orders --keys-from - --key-format int32
           printf '\r\n' | kseek get orders --keys-from -
           kseek get orders --keys-from nowhere.txt
           kseek get orders"#
    ));
}

#[test]
fn binary_keys_are_typed_and_shown_in_their_format() {
    let uuid = 0x123e4567_e89b_12d3_a456_426614174000_u128.to_be_bytes();
    let log = partition()
        .put(0, "odd", "text")
        .put(1, (-5_i32).to_be_bytes(), "int")
        .put(2, uuid, "uuid");
    assert_snapshot!(Shell::with([("t-0", log.put(3, 42_i64.to_be_bytes(), "long"))]).transcript(
        "kseek get t -5 --key-format int32
         kseek get t 42 --key-format int64 --json
         kseek get t 123E4567-E89B-12D3-A456-426614174000 --key-format uuid
         kseek get t FFFFFFFB 0xfffffffb --key-format hex
         kseek get t /////w== ////+w== --key-format base64
         kseek read t --key-format int32 --json
         kseek read t --key-format uuid --key-prefix 123E
         kseek read t --key-format hex --key-prefix ffff
         kseek get t 42
         kseek get t 4294967296 --key-format int32"
    ));
}

#[test]
fn order_by_uses_a_header_or_a_field() {
    fn version(log: TestPartition, second: i64, key: &str, clock: &str) -> TestPartition {
        let value = format!(r#"{{"at":"{clock}"}}"#);
        let headers = &[("v", Some(clock.as_bytes()))];
        log.add(TestRecord {
            second,
            key: Some(key.as_bytes()),
            value: Some(value.as_bytes()),
            headers,
            uncommitted: false,
        })
    }
    let log = |second, clocks: [&str; 4]| {
        let versions = ["numbers", "text", "tie", "nanos"].into_iter().zip(clocks);
        versions.fold(partition(), |log, (key, clock)| version(log, second, key, clock))
    };
    let shell = Shell::with([
        ("t-0", version(log(1, ["10", "10x", "7", "1772373600000000001"]), 1, "gap", "1")),
        ("t-1", log(3, ["9", "9x", "7.0", "1772373600000000000"]).put(3, "gap", "{}")),
        ("t-2", log(2, ["-11", "1x", "7", "0"]).put(2, "alone", "no clock")),
    ]);
    assert_snapshot!(shell.transcript(
        "kseek get t numbers text tie nanos alone --order-by header:v
         kseek get t numbers text tie nanos alone --order-by /at
         kseek get t gap --order-by header:v
         kseek get t numbers --order-by /at -n 2"
    ));
}

#[test]
fn fields_can_stand_in_for_a_key() {
    let log = partition()
        .put(0, r#"{"id":1}"#, "old")
        .put(1, r#"{"id": 1}"#, "new")
        .delete(2, r#"{"id":2}"#);
    assert_snapshot!(Shell::with([("t-0", log)]).transcript(
        "kseek get t --key-where /id=1 --key-format json --json
         kseek get t --key-where /id=2
         kseek get t --key-where /di=1"
    ));
}

#[test]
fn a_key_list_has_a_limit() {
    assert_snapshot!(Shell::demo().transcript(
        "yes | head -n 5000001 | kseek get orders --keys-from -
         yes | kseek get orders --keys-from -"
    ));
}

#[test]
fn eight_bytes_may_be_a_number_or_a_framed_key() {
    let key = b"\0\0\0\0\x07\x04ab";
    let shell = Shell::with([
        ("framed-0", partition().put(0, key, b"\0\0\0\0\x08\x02")),
        ("either-0", partition().put(0, key, "{}")),
    ]);
    assert_snapshot!(shell.transcript("kseek get framed ab \n kseek get either ab"));
}
