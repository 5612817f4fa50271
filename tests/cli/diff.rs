//! `kseek diff`.

use std::collections::BTreeMap;

use crate::support::Shell;
use crate::support::log::{TestPartition, TestRecord, partition};

#[test]
fn records_are_alike_by_key_value_and_headers_alone() {
    let with = |headers| TestRecord {
        key: Some(b"h"),
        value: Some(b""),
        headers,
        ..TestRecord::default()
    };
    let a = partition()
        .put(1, "k", "v")
        .put(2, "k", "v")
        .put(3, "ab", "c")
        .put(4, "gone", "x")
        .delete(5, "gone");
    let shell = Shell::with([
        ("a-0", a.add(with(&[("x", None), ("y", Some(b""))]))),
        ("b-0", partition().put(7, "a", "bc").put(8, "gone", "")),
        ("b-1", partition().put(9, "k", "v").add(with(&[("y", Some(b"")), ("x", None)]))),
        ("same-0", partition().put(0, "gone", "").put(0, "k", "v")),
        ("same-1", partition().add(with(&[("y", Some(b"")), ("x", None)])).put(0, "a", "bc")),
    ]);
    assert_snapshot!(shell.transcript(
        "kseek diff b same
         kseek diff a b --headers
         kseek diff a b --latest --csv --fields key
         kseek diff a b --key k --json
         kseek diff a b --key k --to 1
         kseek diff a b -n 1
         kseek diff a b --count -q
         kseek diff a nowhere
         kseek diff 'a*' b
         kseek diff x:a y:b"
    ));
}

#[test]
fn an_empty_or_partial_comparison_is_not_called_equal() {
    let keyless = |value| TestRecord { value: Some(value), ..TestRecord::default() };
    let long = (0..3000).fold(partition(), |log, it| log.put(it, "k", format!(r#"{{"n":{it}}}"#)));
    let shell = Shell::with([
        ("a-0", partition().add(keyless(b"1"))),
        ("b-0", partition().add(keyless(b"2"))),
        ("long-0", long),
    ]);
    assert_snapshot!(shell.transcript(
        "kseek diff long long --where '/n>=5'
         kseek diff long long --key absent
         kseek diff a b --latest --strict
         kseek diff long a | head -n 1 > /dev/null; echo ${PIPESTATUS[0]}
         kseek diff long a --max-bytes 300kB 2>&1 | grep -c 'gave up'"
    ));
}

/// Memory for a thousand records sends most to temporary files.
#[test]
fn the_result_is_a_multiset_difference_in_any_memory() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut surplus = BTreeMap::<_, i32>::new();
    let mut side = |sign| {
        (0..6000).fold(partition(), |log: TestPartition, second| {
            let key = random.u32(..3000).to_string();
            *surplus.entry(key.clone()).or_default() += sign;
            log.put(second, key, "v")
        })
    };
    let shell =
        Shell::with([("a-0", side(1)), ("a-1", side(1)), ("b-0", side(-1)), ("b-1", side(-1))]);
    surplus.retain(|_, count| *count != 0);

    let [ample, tight] =
        ["", "--memory 1kB"].map(|it| shell.run(&format!("kseek diff a b --fields key {it}")));
    assert_eq!((ample.code, &ample.stdout), (1, &tight.stdout));
    let mut found = BTreeMap::new();
    for line in ample.stdout.lines() {
        let key = line.rsplit('\t').next().unwrap();
        *found.entry(key.to_owned()).or_default() += if line.starts_with('A') { 1 } else { -1 };
    }
    assert_eq!(found, surplus);
    assert_eq!(
        ample.stdout.lines().count(),
        surplus.values().map(|it| it.unsigned_abs() as usize).sum::<usize>()
    );
}

#[test]
fn equal_topics_are_each_read_once() {
    let shell = Shell::demo();
    let bytes = |line| {
        shell.stdout(&format!(
            "kseek {line} --stats --json -q 2>&1 | grep -o 'bytes_read.:[0-9]*' | cut -d: -f2"
        ))
    };
    let bytes = |line| bytes(line).trim().parse::<u64>().unwrap();
    assert_eq!(bytes("diff orders orders"), 2 * bytes("read orders --count"));
}
