//! `--bom`.

use crate::support::Shell;

#[test]
fn every_kind_of_csv_gets_one_mark_at_its_start() {
    let shell = Shell::demo();
    for command in [
        "read orders -n 2",
        "read orders --key absent",
        "tail orders -n 2 --fields key,/total",
        "read orders --count-by /status",
        "get orders absent --absent",
    ] {
        let plain = shell.run(&format!("kseek {command} --csv")).stdout;
        let marked = shell.run(&format!("kseek {command} --csv --bom")).stdout;
        assert!(plain.starts_with(|c: char| c.is_ascii()), "{command}");
        assert_eq!(marked, format!("\u{feff}{plain}"), "{command}");
    }
    for flags in ["--bom", "--bom --json"] {
        assert_eq!(shell.run(&format!("kseek read orders {flags}")).code, 2, "{flags}");
    }
}
