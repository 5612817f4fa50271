//! Building, listing and dropping indexes, and what searches say of them.

use serde_json::Value;

use crate::support::Shell;
use crate::support::log::{TestPartition, partition};

/// The `--stats` object of a search.
#[track_caller]
fn stats(shell: &Shell, arguments: &str) -> Value {
    let stderr = shell.run(&format!("kseek {arguments} --json --stats -q")).stderr;
    serde_json::from_str(&stderr).unwrap_or_else(|_| panic!("{arguments}: {stderr}"))
}

fn numbered(count: i64) -> TestPartition {
    (0..count).fold(partition(), |log, n| log.put(n, format!("k{n}"), format!(r#"{{"n":{n}}}"#)))
}

#[test]
fn indexes_are_built_listed_and_dropped() {
    assert_snapshot!(Shell::demo().transcript(
        "kseek index --list
         kseek index orders
         kseek index orders --on header:source --on /customer --on /customer --json
         kseek index orders --on /total --value-format json
         kseek index 'ord*'
         kseek index --list
         kseek index orders --list --on /total --json
         kseek index orders --on /total
         kseek index orders --drop --on /total --on key
         kseek index orders --drop --cluster-id elsewhere
         kseek index orders --drop
         kseek index orders --drop
         find .cache/kseek/index"
    ));
}

#[test]
fn mistakes_are_named() {
    assert_snapshot!(Shell::demo().transcript(
        "kseek index orders --on offset
         kseek index orders --on value
         kseek index orders --on customer
         kseek index orders --on /status=paid
         kseek index orders -p 9
         kseek index order
         kseek index orders --on /costumer
         kseek index orders --on key:/id
         touch file; kseek index orders --index-dir file"
    ));
}

#[test]
fn every_search_uses_an_index_that_suits_it() {
    let shell = Shell::demo();
    shell.stdout("kseek index orders --on key --on header:version --on /total");
    for (arguments, is_used) in [
        ("get orders absent", true),
        ("get orders a b order_10086", true),
        ("tail orders --key absent", true),
        ("read orders --header version=9", true),
        ("read orders --where /status=paid --where /total=7072e-2 --count", true),
        ("read orders --where /total=70.720 --count-by /status", true),
        ("grep orders paid --where /total=1", true),
        ("stats orders --where /total=70.72", true),
        ("table orders --key order_10086", true),
        ("table orders --where /total=70.72", false),
        ("read orders --header version", false),
        ("read orders --where /total=70.72 --value-format json", false),
        (r#"read orders --where /total=70.72 --filter '.value.status == "=paid"'"#, true),
        ("get orders absent --no-index", false),
        ("get orders absent --index-dir elsewhere", false),
    ] {
        let run = shell.run(&format!("kseek {arguments} --json --stats -q"));
        let stats: Value = serde_json::from_str(run.stderr.lines().last().unwrap()).unwrap();
        assert_eq!(stats["range_offsets"], 368, "{arguments}");
        assert_eq!(stats["indexed_offsets"], if is_used { 368 } else { 0 }, "{arguments}");
    }
    assert_eq!(stats(&shell, "get orders absent")["records_examined"], 0);
}

#[test]
fn the_folder_is_the_flags_or_the_environments_or_the_cache() {
    let shell = Shell::demo();
    let line = "export XDG_CACHE_HOME=$PWD/c; kseek index orders -p 0
                export KSEEK_INDEX_DIR=e; kseek index orders -p 1
                kseek index orders -p 2 --index-dir f";
    shell.stdout(line);
    for (folder, offsets) in [("c/kseek/index", 94), ("e", 116), ("f", 104)] {
        let stats = stats(&shell, &format!("get orders absent --index-dir {folder}"));
        assert_eq!(stats["indexed_offsets"], offsets, "{folder}");
    }
}

#[test]
fn a_search_writes_nothing() {
    let shell = Shell::demo();
    assert_eq!(shell.stdout("kseek get orders absent; kseek index --list; ls -A"), "testdata\n");
}

#[test]
fn newer_records_are_scanned_until_an_update_reads_them_alone() {
    let shell = Shell::with([("t-0", numbered(30))]);
    shell.stdout("kseek index t --on key --on /n");
    shell.write("log/t-0/00000000000000000000.log", numbered(40).bytes);
    let run = shell.run("kseek read t --where /n=35 --format %k --stats");
    assert_eq!(run.stdout, "k35");
    assert!(run.stderr.ends_with("; the index covered 30 of 40 offsets\n"), "{}", run.stderr);

    assert_eq!(shell.stdout("kseek index t | cut -f 2-5"), "/n,key\t1\t40\t10\n");
    assert_eq!(stats(&shell, "read t --where /n=35")["indexed_offsets"], 40);
}

#[test]
fn a_damaged_index_is_a_note_and_no_doubt() {
    let shell = Shell::with([("t-0", numbered(30))]);
    assert_snapshot!(shell.transcript(
        r"kseek index t --on key --on /n --index-dir i
          for file in i/t/*/*/*.run; do echo damaged > $file; done
          kseek get t k7 --format '%o\n' --index-dir i --strict
          kseek index t --index-dir i
          kseek get t k7 --format '%o\n' --index-dir i --strict"
    ));
}

#[test]
fn partitions_built_on_several_machines_make_one_index() {
    let shell = Shell::demo();
    shell.stdout(
        "kseek index orders -p 0-1 --on key --on /customer --index-dir a &&
         kseek index orders -p 2-3 --on key --on /customer --index-dir b &&
         mkdir -p .cache/kseek/index && cp -R a/. b/. .cache/kseek/index",
    );
    for search in ["get orders order_10086 -n 9", "read orders --where /customer=farah"] {
        assert_eq!(stats(&shell, search)["indexed_offsets"], 368);
        let [with, without] = ["", "--no-index"].map(|it| format!("kseek {search} {it}"));
        assert_eq!(shell.stdout(&with), shell.stdout(&without));
    }
    assert_eq!(shell.stdout("kseek index orders | cut -f 3-5"), "4\t368\t0\n");
}

#[test]
fn a_long_miss_suggests_an_index_that_would_help() {
    let value = vec![b'x'; 1_000_000];
    let mut log = partition().put(0, "k", &value);
    // Only a batch's contents are checksummed, and not its offset.
    log.bytes = (0..101_i64)
        .flat_map(|n| [n.to_be_bytes().into(), log.bytes[8..].to_vec()])
        .collect::<Vec<Vec<u8>>>()
        .concat();
    let shell = Shell::with([("t-0", log)]);
    assert_snapshot!(shell.transcript(
        "kseek get t absent
         kseek read t --header trace=1 --count
         kseek read t --header trace=1 --count --to 50
         kseek read t --header trace=1 --count --no-index
         kseek table t --header trace=1 --count"
    ));
}
