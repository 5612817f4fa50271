//! The help pages, and the errors and hints for a mistyped command line.

use crate::support::Shell;

const COMMANDS: [&str; 7] = ["get", "tail", "read", "grep", "offsets", "batches", "topics"];

#[cfg(feature = "schemas")]
#[test]
fn help() {
    assert_snapshot!(Shell::bare().transcript("kseek --help \n kseek get -h \n kseek help ranges"));
}

#[test]
fn help_leads_with_examples() {
    for command in COMMANDS {
        let help = Shell::bare().stdout(&format!("kseek {command} --help"));
        assert_eq!(help.lines().nth(2), Some("Examples:"), "{help}");
    }
}

#[test]
fn short_help_fits_two_screens_and_its_examples_are_not_wrapped() {
    let shell = Shell::demo();
    let commands = "get tail read grep table stats index save diff groups transactions offsets \
                    batches topics clusters completions man";
    for command in commands.split(' ').chain([""]) {
        let [narrow, wide] = [80, 120].map(|width| {
            shell.on_terminal(width, &format!("NO_COLOR=1 command kseek {command} -h"))
        });
        assert!(narrow.lines().count() <= 56, "{narrow}");
        assert!(narrow.lines().all(|line| line.chars().count() <= 80), "{narrow}");
        assert_eq!(narrow.split("Usage:").next(), wide.split("Usage:").next());
    }
}

#[test]
fn each_shared_flag_is_explained_under_its_subject() {
    let shell = Shell::demo();
    for (subject, flag) in [
        ("connecting", "--socks5"),
        ("ranges", "--since"),
        ("filters", "--where"),
        ("output", "--count-by"),
        ("decoding", "--key-format"),
        ("tuning", "--no-index"),
    ] {
        let explains = |line: &str| shell.stdout(line).contains(&format!("\n      {flag}"));
        assert!(explains(&format!("kseek help {subject}")), "{subject}");
        assert!(explains("kseek read --help") && !explains("kseek read -h"), "{flag}");
    }
    assert_eq!(shell.stdout("kseek help read"), shell.stdout("kseek read --help"));
}

#[test]
fn only_likely_suggestions_are_made() {
    assert_snapshot!(Shell::demo().transcript(
        "kseek read orders --sum
         kseek read orders --sort
         kseek read orders --user me
         kseek read orders --sinse 1h
         kseek read orders --countby key
         kseek read orders --bytes 1MB
         kseek read orders --absent
         kseek read orders --isolation read_committed
         kseek read orders --value-format text
         kseek read orders --from orders:0:1 orders:1:2
         kseek tial orders
         command kseek consume
         command kseek frobnicate
         kseek grep orders -x
         kseek grep orders paid -o -P -m 3
         kseek grep orders -e -J --bogus
         kseek groups --list --group billing
         kseek offsets --topic orders -r
         kseek diff a b --latest -J
         kseek get orders k -f
         kseek -Q -t orders:0:1772373600000"
    ));
}

#[test]
fn flags_of_other_tools_get_a_hint() {
    assert_snapshot!(Shell::demo().transcript(
        r"kseek -C -t orders -o beginning -e -J
          kseek read -t orders -o-10 -c 5
          kseek read orders -o s@1772373600000 -o e@1772373900000
          kseek read orders -f '%k %s\n'
          kseek tail orders -r
          kseek grep orders paid -r
          kseek grep orders paid -f
          kseek --topic orders --from-beginning --property print.key=true
          kseek -L"
    ));
}

#[test]
fn bad_values_show_a_good_form() {
    let transcript = Shell::demo().transcript(
        r"kseek read orders --since 01/02/2026
          kseek read orders --since 20260301
          kseek read orders --since 1h --until 2h
          TZ=CET-1CEST,M3.5.0,M10.5.0/3 kseek read orders --since '2026-10-25 02:30'
          TZ=Nowhere/Land kseek read orders --since 14:05
          kseek read orders --lateness 10
          kseek read orders --from -10
          kseek read orders --from 0=9 --to 5
          kseek read orders -p 3-1
          kseek read orders --from ''
          kseek read orders --from payments:0:5
          kseek read orders --from orders:0:9 --to orders:0:5
          kseek read orders --where status
          kseek read orders --where key=order_10086
          kseek read orders --where header:source=web
          kseek grep orders -e 'a)(b' -e c
          kseek read orders --format '%k %v'
          kseek read orders --format '\e'
          kseek read orders --memory lots
          kseek read orders --per-partition
          kseek read orders --per-partition --count
          kseek read orders --partitioner crc32
          kseek grep orders paid -n 0
          kseek get orders k --order-by version",
    );
    assert_snapshot!(transcript.replace("! \n! For more information, try '--help'.\n", ""));
}

#[test]
fn flags_that_contradict_each_other_are_refused() {
    for arguments in [
        "read orders -f -r",
        "read orders -f --count",
        "read orders -f --to 5",
        "tail orders -f --until now",
        "tail orders --json --format %s",
        "tail orders --strict --lateness 1s",
        "tail orders --from 1 --from-beginning",
        "get orders k --order-by /a --per-partition",
        "get orders k --key j",
        "get orders k --wait 1s --until now",
        "grep orders a -e b",
        "grep orders a -E -F",
    ] {
        let run = Shell::demo().run(&format!("kseek {arguments}"));
        assert!(
            run.code == 2 && run.stdout.is_empty() && run.stderr.contains("cannot be used with"),
            "{arguments}"
        );
    }
}

#[test]
fn bash_completes_flags() {
    let line = "source <(kseek completions bash); COMP_WORDS=(kseek get --keys) COMP_CWORD=2
                _kseek kseek --keys get; echo ${COMPREPLY[*]}";
    assert_eq!(Shell::bare().stdout(line), "--keys-from\n");
}

#[test]
fn every_command_has_a_manual_page() {
    let shell = Shell::bare();
    assert!(shell.stdout("kseek man --dir man1 && kseek man").contains("EXIT CODES"));
    for command in COMMANDS {
        let page = std::fs::read_to_string(shell.path(&format!("man1/kseek-{command}.1"))).unwrap();
        assert!(page.contains(".SH EXAMPLES") && page.contains(r"\-\-log\-dir"), "{page}");
        assert_eq!(shell.stdout(&format!("kseek man {command}")), page);
    }
}

#[test]
fn other_spellings_give_the_same_records() {
    let shell = Shell::demo();
    let at = |time| format!("\"$(kseek offsets orders --time 2026-03-01T{time}Z)\"");
    // Only partitions 0 and 2 have a record after 14:50.
    let [early, late] = ["14:05", "14:50"].map(at);
    for (typed, usual) in [
        ("read orders --where status=paid", "read orders --where /status=paid"),
        ("read orders --where .value.total=89.6", "read orders --where /total=89.6"),
        ("read orders --fields .key,.value.total", "read orders --fields key,/total"),
        ("read orders --count-by .value.status", "read orders --count-by /status"),
        ("grep -e 10086 -e '^order_1000[12]' orders", "grep orders '10086|^order_1000[12]'"),
        ("grep orders -vwiF -e PAID -e . -e -x", "grep orders -vw 'paid|\\.'"),
        ("grep orders -E 'pa(id|cked)'", "grep orders 'pa(id|cked)'"),
        (&format!("read orders --from {late}"), "read orders --since 2026-03-01T14:50Z"),
        (&format!("read orders --to {late}"), "read orders --until 2026-03-01T14:50Z"),
        (
            &format!("read orders -p 1 --from {early} --to {late}"),
            "read orders -p 1 --since 2026-03-01T14:05Z",
        ),
        (
            "read orders --from \"$(kseek offsets orders -p 3 --time -2 --json)\" --to 5",
            "read orders -p 3 --to 5",
        ),
        ("batches orders --from orders:0:90,orders:1:", "batches orders --from 0=90"),
    ] {
        let [found, expected] = [typed, usual].map(|it| shell.stdout(&format!("kseek {it}")));
        assert!(!found.is_empty() && found == expected, "{typed}");
    }
}
