//! The help pages, and the errors and hints for a mistyped command line.

use crate::support::Shell;

const COMMANDS: [&str; 7] = ["get", "tail", "read", "grep", "offsets", "batches", "topics"];

#[cfg(feature = "schemas")]
#[test]
fn help() {
    assert_snapshot!(Shell::bare().transcript("kseek --help \n kseek get -h"));
}

#[test]
fn help_leads_with_examples() {
    for command in COMMANDS {
        let help = Shell::bare().stdout(&format!("kseek {command} --help"));
        assert_eq!(help.lines().nth(2), Some("Examples:"), "{help}");
    }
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
          kseek read orders --where status=paid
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
