//! `stats`: what a topic holds.

use serde_json::Value;

use crate::support::Shell;
use crate::support::log::{TestRecord, partition};

#[test]
fn text_and_json_have_the_same_figures() {
    let headers = &[("via", Some(&b"web"[..])), ("null", None)];
    let log =
        partition().put(100, "a", "x".repeat(5000)).put(10, "a", "late").delete(11, "b").add(
            TestRecord { second: 101, value: Some(b"no key"), headers, ..TestRecord::default() },
        );
    assert_snapshot!(
        Shell::with([("t-0", log), ("t-1", partition()), ("u-0", partition())]).transcript(
            "kseek stats t,u
         kseek stats t -p 0 --json
         kseek stats u --json
         kseek stats t --key a --from 1"
        )
    );
}

#[test]
fn many_keys_are_marked_as_estimated_and_tuning_changes_nothing() {
    let log =
        (0..5000).fold(partition(), |log, number| log.put(number % 77, number.to_string(), ""));
    let shell = Shell::with([("t-0", log)]);
    let text = shell.stdout("kseek stats t --json");
    let stats: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(stats["distinct_keys_estimated"], true);
    assert!(stats["distinct_keys"].as_u64().unwrap().abs_diff(5000) <= 100, "{stats}");
    assert!(shell.stdout("kseek stats t").contains(&format!("~{}", stats["distinct_keys"])));
    assert_eq!(shell.stdout("kseek stats t --json --fetch-size 999 --threads 0"), text);
}

#[test]
fn of_many_partitions_the_page_shows_both_ends() {
    let names: [_; 40] = std::array::from_fn(|number| format!("t-{number}"));
    let log = |number| (0..number * 7 % 40).fold(partition(), |log, _| log.put(0, "k", "v"));
    let shell = Shell::with((0..40).map(|number| (&*names[number], log(number))));
    assert_snapshot!(shell.stdout("kseek stats t"));
}
