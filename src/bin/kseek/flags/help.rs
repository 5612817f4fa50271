//! The layout of the help pages, and the examples with which each starts.

pub(super) const TEMPLATE: &str = "\
{about}

{before-help}{usage-heading} {usage}

{all-args}{after-help}";

/// The headings under which `kseek --help` lists the commands.
pub(super) const CATEGORIES: [(&str, &[&str]); 5] = [
    ("Find records", &["get", "tail", "read", "grep", "index", "save"]),
    ("Summarise and compare", &["table", "stats", "describe", "diff"]),
    ("Diagnose consumers and logs", &["groups", "transactions", "offsets", "batches"]),
    ("List", &["topics", "clusters"]),
    ("Set up", &["completions", "man", "help"]),
];

/// The template of `kseek --help`. It lists the commands itself, since clap cannot group them.
pub(super) fn overview(kseek: &clap::Command) -> String {
    let heading = kseek.get_styles().get_header();
    let literal = kseek.get_styles().get_literal();
    let mut listing = String::new();
    for (category, names) in CATEGORIES {
        listing += &format!("{heading}{category}:{heading:#}\n");
        for name in names {
            let about = kseek.find_subcommand(name).and_then(clap::Command::get_about);
            listing +=
                &format!("  {literal}{name:14}{literal:#}{}\n", about.expect("it is a command"));
        }
        listing += "\n";
    }
    TEMPLATE.replace("{all-args}", &format!("{listing}{heading}Options:{heading:#}\n{{options}}"))
}

pub(super) const KSEEK: &str = "\
Examples:
  kseek get orders order_10086 -b kafka:9092     the latest record for a key
  kseek get orders --keys-from ids.txt --absent  which ids never arrived
  kseek read '*' --word 10086                    find an id in any topic
  kseek tail orders.dlq -n 5 --headers           the last five, with headers
  kseek read orders --since 14:05 --until 14:07  a time window
  kseek table orders --count-by /status          orders by current status
  kseek groups billing                           how far behind it is
  kseek diff old:orders new:orders               is the mirror complete?

`kseek COMMAND -h` has more examples and the usual flags; --help has them all.
`kseek help connecting` explains how to say where Kafka is.";

pub(super) const EXIT_CODES: &str = "\
Exit codes:
  0  done; for get and grep, found; for diff, the same
  1  get, grep: searched everything, and found nothing or not every key
     diff: different
  2  an error, or the answer is incomplete
  3  get: found, and the latest record of a key is a tombstone (it is deleted)";

pub(super) const GET: &str = "\
Examples:
  kseek get orders order_10086                      its latest record
  kseek get orders order_10086 -n 5                 its last five versions
  kseek get orders order_10086 --until 14:05        what it was at 14:05
  kseek get orders order_10086 --wait 30s           as soon as it is there
  kseek get orders --keys-from ids.txt --absent     which ids never arrived
  kseek get users 42 --key-format int64             a binary key
  kseek get cdc '{\"id\":42}' --key-format registry   a key that has a schema";

pub(super) const TAIL: &str = "\
Examples:
  kseek tail orders                         the last ten records
  kseek tail orders.dlq -n 5 --headers      the last five, with their headers
  kseek tail orders -n 1 --per-partition    the last of each partition
  kseek tail orders -f --header source=web  and then new ones as they arrive";

pub(super) const READ: &str = r"Examples:
  kseek read orders --since 14:05 --until 14:07 --json --value-format json | jq
  kseek read orders -p 3 --from 1000 --to 1010
  kseek read orders --around 3=1042 -C 5
  kseek read orders --from group:billing -n 1 --per-partition
  kseek read orders --since today --count
  kseek read orders --count-by key --top 10
  kseek read orders --filter '.value.total > 500' --fields key,/total --csv
  kseek read orders --since today --parquet orders.parquet
  kseek read orders --from latest -f --format '%k %s\n'
  kseek read orders -r -n 1 --where status=failed";

pub(super) const GREP: &str = "\
Examples:
  kseek grep 'orders*' order_10086             trace an id across topics
  kseek grep orders -i 'timeout|refused' -n 5  the five newest matches
  kseek grep orders -e timeout -e refused      either of two patterns
  kseek grep orders -F 'a.b[0]' --in value     plain text, in values only
  kseek grep orders failed --since 1h --count  how many in the last hour
  kseek grep orders failed --count-by time:1h  when they happened";

pub(super) const TABLE: &str = "\
Examples:
  kseek table orders                       the latest record of every key
  kseek table orders --until 14:05         the state as it was at 14:05
  kseek table orders --where /status=paid  the orders that are paid now
  kseek table orders --count-by /status    orders by current status
  kseek table orders --count               how many keys are live
  kseek table orders --parquet o.parquet   as typed columns, for SQL

Range flags choose which versions count. Filters then apply to the latest.";

pub(super) const STATS: &str = "\
Examples:
  kseek stats orders                      keys, sizes, times and skew
  kseek stats orders --since 1h           of the last hour
  kseek stats orders --header source=web  of some records
  kseek stats 'orders*' --json            one object a topic";

pub(super) const DESCRIBE: &str = "\
Examples:
  kseek describe orders                       every field, with its types
  kseek describe orders --since 1h            of the last hour
  kseek describe orders --json > orders.json  for --description

Every record in the range is read. For a rare type, an example is located.";

pub(super) const INDEX: &str = "\
Examples:
  kseek index orders                       index the key; run again to update
  kseek index '*' --on words               for --word TEXT, and grep -w
  kseek index orders --on header:trace-id  for --header trace-id=VALUE
  kseek index orders --on /customer        for --where /customer=VALUE
  kseek index '*' --on words --follow      keep it current until stopped
  kseek index --list                       what is indexed, and how far behind
  kseek index orders --drop                delete its indexes

Searches use an index with no flag. It changes their cost, never their answer.";

pub(super) const SAVE: &str = "\
Examples:
  kseek save orders copy                    all of it; run again to add to it
  kseek save orders copy --since 14:05      from a time on
  kseek save 'orders*' copy --key order_1   some records of several topics
  kseek get orders order_1 --log-dir copy   read the copy

The copy has the records' schemas. An answer that needs more exits with 2.";

pub(super) const OFFSETS: &str = "\
Examples:
  kseek offsets orders                is data still arriving?
  kseek offsets orders --time latest  as kafka-get-offsets prints it
  kseek offsets orders --time 14:05   the first offsets at or past 14:05";

pub(super) const BATCHES: &str = "\
Examples:
  kseek batches orders -p 0 -n 20              how the producer batches
  kseek batches orders --from 3=1000 --json    every header field";

pub(super) const TOPICS: &str = "\
Examples:
  kseek topics -b localhost:9092
  kseek topics 'orders*' --json";

pub(super) const GROUPS: &str = "\
Examples:
  kseek groups                  every group, with its state and total lag
  kseek groups --topic orders   those that read a topic
  kseek groups billing          each partition's owner and oldest unread record
  kseek groups billing --exact  the lag in records, without markers and gaps

It never joins a group, and commits nothing.";

pub(super) const TRANSACTIONS: &str = "\
Examples:
  kseek transactions orders                            who blocks consumers
  kseek read orders --from 3=1042 --show-transactions  the records they hide";

pub(super) const DIFF: &str = "\
Examples:
  kseek diff old:orders new:orders             is the migration complete?
  kseek diff orders dr:main.orders --until 5m  without the last 5 minutes
  kseek diff old:users new:users --latest      the same current state?

Records are equal if their keys, values and headers are. Range flags and
filters apply to both topics.";

pub(super) const CLUSTERS: &str = "\
Examples:
  kseek clusters              the files NAME.properties in ~/.config/kseek
  kseek tail orders -c prod   use one
  kseek tail prod:orders      the same";

pub(super) const COMPLETIONS: &str = "\
Examples:
  source <(kseek completions bash)
  kseek completions fish > ~/.config/fish/completions/kseek.fish

In bash, zsh and fish, the script also completes topics, groups and profiles.";

pub(super) const HELP: &str = "\
Examples:
  kseek help get         every flag of a command
  kseek help connecting  the flags that say where Kafka is";

pub(super) const MAN: &str = "\
Examples:
  kseek man get | man -l -
  kseek man --dir ~/.local/share/man/man1";
