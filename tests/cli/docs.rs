//! The docs and the help show only what the command does.

use std::fs;

use crate::support::{ROOT, Shell};

const PAGES: [&str; 5] =
    ["README.md", "docs/tables.md", "docs/guide.md", "docs/commands.md", "docs/filters.md"];
const COMMANDS: &str = "get tail read grep table stats describe index save diff groups transactions offsets batches topics clusters man";

fn page(name: &str) -> String {
    fs::read_to_string(format!("{ROOT}/{name}")).unwrap()
}

/// The fenced blocks in these languages, with continued lines joined.
fn blocks(page: &str, languages: &[&str]) -> Vec<String> {
    let fenced = page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    fenced
        .filter(|(language, _)| languages.contains(language))
        .map(|(_, body)| join_lines(body))
        .collect()
}

fn join_lines(text: &str) -> String {
    text.split("\\\n").map(str::trim_start).collect()
}

fn words(text: &str) -> Vec<String> {
    text.trim().lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

/// A `console` block is run on the demo topic, whichever source it names. It may show what a
/// terminal gets or what a pipe gets.
#[test]
fn sessions_print_what_is_shown() {
    let mut count = 0;
    for name in PAGES {
        let shell = Shell::demo();
        for block in blocks(&page(name), &["console"]) {
            for exchange in format!("\n{block}").split("\n$ ").skip(1) {
                let (line, shown) = exchange.split_once('\n').unwrap_or((exchange, ""));
                let line = format!("export NO_COLOR=1; {{ {}\n}} 2>&1", without_source(line));
                let terminal = shell.on_terminal(200, &line);
                let piped = shell.run(&line).stdout;
                if words(&piped) != words(shown) {
                    assert_eq!(words(&terminal), words(shown), "{name}: {line}");
                }
                count += 1;
            }
        }
    }
    assert!(count >= 20, "only {count} commands were found");
}

fn without_source(line: &str) -> String {
    let line = line.replace("cargo run --", "kseek");
    let mut words = line.split(' ');
    let mut kept = Vec::new();
    while let Some(word) = words.next() {
        match word {
            "-b" | "--brokers" | "--log-dir" => drop(words.next()),
            _ => kept.push(word),
        }
    }
    kept.join(" ")
}

/// Commands that need a cluster or files of the reader's own are parsed, and not run.
#[cfg(feature = "schemas")]
#[test]
fn other_examples_parse() {
    let shell = Shell::bare();
    let mut texts: Vec<_> =
        PAGES.iter().flat_map(|name| blocks(&page(name), &["sh", "bash"])).collect();
    for command in COMMANDS.split(' ').chain([""]) {
        let help = join_lines(&shell.stdout(&format!("kseek {command} -h")));
        texts.push(help.split_once("Usage:").unwrap().0.into());
    }
    let lines = texts.iter().flat_map(|text| text.lines().map(str::trim));
    let examples: Vec<_> = lines.filter(|line| line.starts_with("kseek ")).collect();
    assert!(examples.len() >= 40, "only {} commands were found", examples.len());
    for example in examples {
        // A comment, a pipe or a redirection may follow; in the help, a comment follows two spaces.
        let ends =
            [" #", " | ", " > ", "  "].into_iter().flat_map(|end| example.match_indices(end));
        let is_unquoted = |at: &usize| example[..*at].matches('\'').count() % 2 == 0;
        let ends = ends.map(|(at, _)| at).filter(is_unquoted);
        let command = &example[..ends.min().unwrap_or(example.len())];
        shell.stdout(&format!(" {command} --help"));
    }
}

#[test]
fn the_reference_names_every_flag() {
    let shell = Shell::bare();
    let reference = page("docs/commands.md");
    for command in COMMANDS.split(' ') {
        let help = shell.stdout(&format!("kseek {command} --help"));
        let is_flag = |word: &&str| word.starts_with("--") && word.len() > 2;
        for flag in help.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').filter(is_flag) {
            assert!(
                [' ', '`'].iter().any(|end| reference.contains(&format!("{flag}{end}"))),
                "{command} {flag}"
            );
        }
    }
}
