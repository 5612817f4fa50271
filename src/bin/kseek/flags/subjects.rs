//! The pages of `kseek help SUBJECT`, which explain the flags that commands share, and the short
//! form of a command's help, which only names those flags.
//!
//! A flag belongs to a subject by its help heading. Nothing here runs for a command line that parses,
//! except `kseek help`.

use clap::{Arg, Command};

/// A group of flags that several commands take.
pub(super) struct Subject {
    pub(super) name: &'static str,
    /// How the help headings of its flags begin.
    headings: &'static [&'static str],
    about: &'static str,
    /// The text after the flags.
    details: &'static str,
}

pub(super) const SUBJECTS: [Subject; 6] = [
    Subject {
        name: "connecting",
        headings: &["Source"],
        about: "Say where Kafka is, and how to log in",
        details: "\
Examples:
  kseek topics -b kafka-1:9092,kafka-2:9092
  kseek topics --config client.properties     TLS and SASL are client properties
  kseek tail prod:orders                      the same as orders -c prod
  kseek topics --log-dir /var/lib/kafka/data  a broker's files, with no broker",
    },
    Subject {
        name: "ranges",
        headings: &["Range"],
        about: "Choose the partitions, offsets and times to read",
        details: r#"Examples:
  kseek read orders -p 3 --from 1000 --to 1010
  kseek read orders --since yesterday --until today
  kseek read orders --since 'yesterday 14:05' --until 2h
  kseek read orders --from "$(kseek offsets orders --time 14:05)""#,
    },
    Subject {
        name: "filters",
        headings: &["Filters"],
        about: "Choose records by their key, value and headers",
        details: "\
Examples:
  kseek read orders --where status=paid --header source=web
  kseek read orders --where 'items[0].sku=A1'
  kseek read orders --filter '.value.total > 500'",
    },
    Subject {
        name: "output",
        headings: &["Output"],
        about: "Choose what is printed, and in which form",
        details: r"Examples:
  kseek tail orders --fields key,.value.total,header:source --csv
  kseek tail orders --json --value-format json
  kseek tail orders --format '%k %s\n'
  kseek read orders --fields key,.value.total --parquet totals.parquet",
    },
    Subject {
        name: "decoding",
        headings: &["Decoding"],
        about: "Say how keys, values and headers are stored",
        details: "\
Examples:
  kseek get users 42 --key-format int64
  kseek tail payments --schema-registry http://localhost:8081
  kseek tail payments --proto payment.proto --message shop.Payment",
    },
    Subject {
        name: "tuning",
        headings: &["Limits", "Index"],
        about: "Limit what a run reads and holds, and choose its indexes",
        details: "A SIZE is written like 65536, 500MB or 2GiB.",
    },
];

/// The command that takes the flags of every subject.
const WIDEST_COMMAND: &str = "read";

/// The list of shared flags is laid out for a terminal this wide.
const COLUMNS: usize = 80;

impl Subject {
    fn has(&self, flag: &Arg) -> bool {
        let heading = flag.get_help_heading().unwrap_or_default();
        self.headings.iter().any(|start| heading.starts_with(start))
    }

    /// A command whose short help is the subject's page. `kseek` must have been built.
    pub(super) fn page(&self, kseek: &Command) -> Command {
        let command = kseek.find_subcommand(WIDEST_COMMAND).expect("it is a command").clone();
        command
            .mut_args(|flag| {
                let is_shown = self.has(&flag);
                flag.hide_short_help(!is_shown)
            })
            .about(self.about)
            .after_help(self.details)
            .help_template("{about}\n\n{all-args}{after-help}")
    }

    /// The usual ones of the subject's flags that the command takes, or all if none is usual.
    fn flag_names(&self, command: &Command) -> Vec<String> {
        let flags = command.get_arguments().filter(|it| self.has(it) && !it.is_hide_set());
        let (rare, usual): (Vec<_>, Vec<_>) = flags.partition(|it| it.is_hide_short_help_set());
        let name = |flag: &Arg| match flag.get_short() {
            Some(letter) => format!("-{letter}"),
            None => format!("--{}", flag.get_long().unwrap_or_default()),
        };
        if usual.is_empty() { rare } else { usual }.into_iter().map(name).collect()
    }
}

/// Makes a built command's `-h` name its shared flags, in place of explaining them.
pub(super) fn shorten_help(command: Command) -> Command {
    // clap prints the short help for `--help` too, unless some flag was rare when it was built.
    if !command.get_arguments().any(Arg::is_hide_short_help_set) {
        return command;
    }
    let heading = command.get_styles().get_header();
    let literal = command.get_styles().get_literal();
    let mut listing = format!("{heading}Shared flags, explained by `kseek help NAME`:{heading:#}");
    for subject in &SUBJECTS {
        let names = subject.flag_names(&command);
        for (number, line) in fill_lines(&names, COLUMNS - 14).into_iter().enumerate() {
            let name = if number == 0 { subject.name } else { "" };
            listing += &format!("\n  {literal}{name:12}{literal:#}{line}");
        }
    }
    let ending = command.get_after_help().cloned().unwrap_or_default();
    command
        .after_help(format!("{listing}\n\n{ending}").trim_end().to_owned())
        .after_long_help(ending)
        .mut_args(|flag| {
            let is_shared = SUBJECTS.iter().any(|subject| subject.has(&flag));
            if is_shared { flag.hide_short_help(true) } else { flag }
        })
}

/// Joins words into lines of at most `width` bytes. clap would not indent the later lines.
fn fill_lines(words: &[String], width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines.last_mut() {
            Some(line) if line.len() + 1 + word.len() <= width => *line += &format!(" {word}"),
            _ => lines.push(word.clone()),
        }
    }
    lines
}
