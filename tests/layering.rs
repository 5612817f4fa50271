//! Imports point downward only, and the lower layers touch nothing outside.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// A module may use those of earlier layers. The first layer's may also use each other.
const LAYERS: [&[&str]; 13] = [
    &[
        "byte_set",
        "checkpoint",
        "checksum",
        "doubt",
        "error",
        "limits",
        "varint",
        "record",
        "batch_id",
        "mutex",
        "timestamp",
        "stats",
        "summary",
        "trace",
        "transaction",
    ],
    &["batch"],
    &["query"],
    &["engine", "group"],
    &["system"],
    &["aggregate", "index"],
    &["assemble"],
    &["source"],
    &["cluster"],
    &["blocking"],
    &["logdir"],
    &["decode"],
    &["fuzzing", "lib"],
];

/// Flags, then the request, then printing. A module may use only those before it.
const COMMAND: [&str; 10] = [
    "text",
    "failure",
    "flags",
    "source",
    "request",
    "report",
    "print",
    "interrupt",
    "commands",
    "main",
];

/// Each text may stand only in files whose path starts as one of these.
const CONFINED: [(&str, &[&str]); 8] = [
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
        ],
    ),
    ("Instant", &["cluster/", "decode/schema/registry/", "system/", "logdir/", "source/diff/"]),
    ("SystemTime", &["cluster/", "source/diff/"]),
];

fn layer(module: &str) -> usize {
    LAYERS
        .iter()
        .position(|layer| layer.contains(&module))
        .unwrap_or_else(|| panic!("`{module}` has no layer"))
}

/// Each of a crate's files by its path under the crate's root, without comments.
fn sources(root: &str) -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(root);
    let (mut waiting, mut sources): (Vec<PathBuf>, _) = (vec![root.clone()], Vec::new());
    while let Some(path) = waiting.pop() {
        let name = path.strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/");
        if path.is_dir() && name != "bin" {
            waiting.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        } else if name.ends_with(".rs") {
            let text = fs::read_to_string(&path).unwrap();
            sources.push((
                name,
                text.lines().filter(|line| !line.trim_start().starts_with("//")).collect(),
            ));
        }
    }
    assert!(sources.len() > 50);
    sources
}

fn modules_used(code: &str) -> impl Iterator<Item = &str> {
    code.split("crate::").skip(1).map(first_name)
}

fn first_name(path: &str) -> &str {
    path.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
}

#[test]
fn the_command_runs_one_way() {
    let place = |module: &str| {
        COMMAND
            .iter()
            .position(|&it| it == module)
            .unwrap_or_else(|| panic!("`{module}` has no layer"))
    };
    for (name, code) in sources("src/bin/kseek") {
        let own = name.split(['/', '.']).next().unwrap();
        assert!(!code.contains("super::super::"), "{name} goes round by the root");
        for used in modules_used(&code) {
            assert!(place(used) <= place(own), "{name} uses {used}");
        }
    }
}

#[test]
fn imports_point_downward() {
    for (name, code) in sources("src") {
        let own = name.split(['/', '.']).next().unwrap();
        let is_top_file = name == format!("{own}.rs") || name == format!("{own}/mod.rs");
        assert!(
            !(is_top_file && code.contains("use super::") && !code.contains("mod tests {")),
            "{name} goes round by the root"
        );
        // The model stands in for a driver.
        let own = if name.starts_with("engine/model/") || name.starts_with("engine/tests/") {
            "fuzzing"
        } else {
            own
        };
        for used in modules_used(&code).filter(|_| own != "lib") {
            assert!(used == own || layer(used) < layer(own).max(1), "{name} uses {used}");
        }
    }
}

#[test]
fn io_threads_and_clocks_stay_in_the_drivers() {
    for (name, code) in sources("src") {
        for (text, places) in CONFINED {
            assert!(
                !code.contains(text) || places.iter().any(|place| name.starts_with(place)),
                "{name} uses {text}"
            );
        }
    }
}

#[test]
fn imports_within_a_driver_make_no_circle() {
    for directory in ["cluster", "source", "blocking"] {
        let mut uses = BTreeMap::<String, BTreeSet<String>>::new();
        for (name, code) in sources("src") {
            let Some(path) = name.strip_prefix(&format!("{directory}/")) else { continue };
            let own = path.split(['/', '.']).next().unwrap();
            let is_sibling = path == format!("{own}.rs") || path == format!("{own}/mod.rs");
            let prefix =
                if is_sibling { "super::".into() } else { format!("crate::{directory}::") };
            let used = code.split(&prefix).skip(1).map(first_name).filter(|&it| it != own);
            uses.entry(own.into()).or_default().extend(used.map(String::from));
        }
        // What uses none of those that are left is in no circle.
        while let Some(leaf) = uses.iter().find(|it| !it.1.iter().any(|it| uses.contains_key(it))) {
            uses.remove(&leaf.0.clone());
        }
        assert!(uses.is_empty(), "in {directory}: {uses:#?}");
    }
}
