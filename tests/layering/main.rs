//! Imports point downward and make no circle, and the lower layers do no I/O.

mod imports;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use imports::{Crate, ItemPath};

const LIBRARY_ROOT: &str = "src/lib.rs";
const COMMAND_ROOT: &str = "src/bin/kseek/main.rs";

/// A module may use those of its own layer and of earlier ones.
const LAYERS: &[&[&str]] = &[
    &[
        "batch_id",
        "block_pool",
        "bounds",
        "byte_set",
        "checkpoint",
        "checkpoint_file",
        "checksum",
        "doubt",
        "error",
        "hash_index",
        "limits",
        "lookup",
        "mutex",
        "ranges",
        "record",
        "stats",
        "summary",
        "text_file",
        "timestamp",
        "trace",
        "transaction",
        "varint",
    ],
    &["batch"],
    &["query"],
    &["engine", "group"],
    &["system"],
    &["aggregate", "index"],
    &["source"],
    &["cluster"],
    &["blocking"],
    &["logdir"],
    &["save"],
    &["decode"],
    &["search"],
];

/// The same for the command: flags, then the request, then printing.
const COMMAND: &[&[&str]] = &[
    &["musl", "text"],
    &["failure"],
    &["flags"],
    &["source"],
    &["request"],
    &["report"],
    &["print"],
    &["interrupt"],
    &["commands"],
];

/// Each text may stand only in files whose path starts as one of these.
const CONFINED: &[(&str, &[&str])] = &[
    ("kafka_protocol", &["cluster/wire/"]),
    ("tokio", &["blocking/client", "cluster/"]),
    (
        "fs::",
        &[
            "aggregate/",
            "checkpoint",
            "cluster/",
            "decode/",
            "system/",
            "engine/tests/",
            "index/",
            "logdir/",
            "save/",
            "search/describe/json",
            "search/keys/file",
            "search/parquet/",
        ],
    ),
    ("net::", &["cluster/"]),
    ("process::", &["checkpoint", "cluster/"]),
    (
        "thread::",
        &[
            "cluster/",
            "decode/jq/syntax",
            "decode/memory",
            "decode/schema/registry/",
            "system/",
            "logdir/",
            "save/",
            "search/index/follow/follower",
        ],
    ),
    (
        "Instant",
        &[
            "cluster/",
            "decode/schema/registry/",
            "system/",
            "logdir/",
            "save/",
            "search/index/follow/",
            "search/wait",
            "source/diff/",
        ],
    ),
    ("SystemTime::now", &["cluster/", "index/pages", "source/diff/"]),
];

#[test]
fn imports_point_downward() {
    for (root, layers) in [(LIBRARY_ROOT, LAYERS), (COMMAND_ROOT, COMMAND)] {
        let layer = |module: &ItemPath| {
            let Some(top) = module.first() else { return layers.len() };
            let layer = layers.iter().position(|layer| layer.contains(&top.as_str()));
            layer.unwrap_or_else(|| panic!("`{top}` has no layer"))
        };
        for (user, used) in Crate::read(root).dependencies() {
            assert!(layer(&used) <= layer(&user), "{} uses {}", user.join("::"), used.join("::"));
        }
    }
}

/// In each directory, the files and subdirectories can be put in an order in which each uses only
/// those before it. The directory's `mod.rs` counts as one of them.
#[test]
fn imports_make_no_circle() {
    let mut circles = Vec::new();
    for root in [LIBRARY_ROOT, COMMAND_ROOT] {
        let mut directories = BTreeMap::<ItemPath, BTreeSet<(String, String)>>::new();
        for (user, used) in Crate::read(root).dependencies() {
            let depth = user.iter().zip(&used).take_while(|(a, b)| a == b).count();
            let entry = |module: &ItemPath| module.get(depth).cloned().unwrap_or("mod".into());
            let edges = directories.entry(user[..depth].to_vec()).or_default();
            edges.insert((entry(&user), entry(&used)));
        }
        for (directory, edges) in directories {
            let edges = edges_in_circles(&edges);
            if !edges.is_empty() {
                circles.push(format!("{root}, in {}/: {}", directory.join("/"), edges.join(", ")));
            }
        }
    }
    assert!(circles.is_empty(), "\n{}", circles.join("\n"));
}

#[test]
fn a_circle_is_found_through_any_number_of_files() {
    let edges = [("a", "b"), ("b", "c"), ("c", "a"), ("c", "d"), ("e", "a")];
    let edges = edges.map(|(from, to)| (from.to_owned(), to.to_owned())).into();
    assert_eq!(edges_in_circles(&edges), ["a -> b", "b -> c", "c -> a"]);
}

#[test]
fn io_threads_and_clocks_stay_where_they_belong() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut unread = vec![root.clone()];
    while let Some(path) = unread.pop() {
        let name = path.strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/");
        if path.is_dir() && name != "bin" {
            unread.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        } else if name.ends_with(".rs") {
            let text = fs::read_to_string(&path).unwrap();
            let code: String =
                text.lines().filter(|it| !it.trim_start().starts_with("//")).collect();
            for (text, places) in CONFINED {
                let is_allowed = places.iter().any(|place| name.starts_with(place));
                assert!(is_allowed || !code.contains(text), "{name} uses {text}");
            }
        }
    }
}

/// The edges whose start can be reached again from their end.
fn edges_in_circles(edges: &BTreeSet<(String, String)>) -> Vec<String> {
    let leads_back = |start: &String, end: &String| {
        let mut reached = BTreeSet::from([end]);
        while let Some((_, next)) =
            edges.iter().find(|(from, to)| reached.contains(from) && !reached.contains(to))
        {
            reached.insert(next);
        }
        reached.contains(start)
    };
    let in_circles = edges.iter().filter(|(start, end)| leads_back(start, end));
    in_circles.map(|(start, end)| format!("{start} -> {end}")).collect()
}
