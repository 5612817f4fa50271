//! `--keys-from FILE --column NAME`.

use crate::support::Shell;
use crate::support::log::partition;

const GET: &str = "kseek get t --keys-from ids.csv --column id --absent -q";

fn shell() -> Shell {
    Shell::with([("t-0", partition().put(0, "007", "").put(1, "é,1", "").put(2, "-x", ""))])
}

#[test]
fn every_way_of_saving_a_sheet_gives_the_same_keys() {
    let plain = "name,id\nAda,007\n\"B \"\"b\"\"\nC\",\"é,1\"\nDi,-x\nEd,gone\n";
    let utf16 = |text: &str| {
        Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes))
    };
    let files: [Vec<u8>; 10] = [
        plain.into(),
        plain.trim_end().into(),
        format!("\u{feff}{}", plain.replace('\n', "\r\n")).into(),
        plain.replace('\n', "\r").into(),
        utf16("name\tid\r\nAda\t007\r\nB\té,1\r\nDi\t-x\r\nEd\tgone\r\n"),
        "id;total, net\n007;1,5\né,1;2\n-x;3\ngone;4\n;\n".into(),
        "sep=|\r\nID|name\r\n007|a\r\né,1|b\r\n-x|c\r\ngone|d\r\n".into(),
        "\n,,\n Id ,name,\n\"=\"\"007\"\"\",a,\n\"é,1\u{a0}\",b,,\n\n'-x,c,\n gone ,d,\n,e,\n"
            .into(),
        "\"n\", \"id\"\na, \"007\"\nb, \"-x\" \nc, \"gone\"\n".into(),
        "id\n007\n\"é,1\"\n-x\ngone\n007\n".into(),
    ];
    let shell = shell();
    for file in files {
        shell.write("ids.csv", &file);
        let run = shell.run(GET);
        assert_eq!(
            (run.code, &*run.stdout),
            (1, "gone\n"),
            "{}: {}",
            file.escape_ascii(),
            run.stderr
        );
    }
}

#[test]
fn a_sheet_that_would_mislead_is_refused() {
    let shell = shell();
    for (file, cause) in [
        (&b"name,key\na,007\n"[..], "no column 'id'"),
        (b"007\n008\n", "it has '007'"),
        (b"id,id\n1,2\n", "several columns"),
        (b"name,id\nAda, Lady,007\n", "line 2: the row has 3 cells"),
        (b"name,id\n007\n", "line 2: the row has 1 cell,"),
        (b"id,name\n007,\"Ada\n008,Bo\n", "line 2: a quote is never closed"),
        (b"id\n007\n1.23457E+11\n", "line 3: a spreadsheet has rounded"),
        (b"id\r\n007\r\n1.2e+11\r\n", "line 3: a spreadsheet has rounded"),
        (b"sep=;\nid\n\n\"a\nb\"\n\n1;2\n", "line 7: the row has 2 cells"),
        (b"id\n\xe9\n", "not UTF-8"),
        (b"id\n", "holds no keys"),
        (b"", "it is empty"),
    ] {
        shell.write("ids.csv", file);
        let run = shell.run(GET);
        assert!(run.code == 2 && run.stderr.contains(cause), "{cause}: {}", run.stderr);
    }
}

#[test]
fn rows_with_no_key_are_counted() {
    let run =
        shell().run(r"printf 'id,n\n007,1\n,2\n' | kseek get t --keys-from - --column id --count");
    assert_eq!(
        (&*run.stdout, &*run.stderr),
        ("1\n", "note: 1 row has nothing in that column, and so no key\n")
    );
}

#[test]
fn a_sheet_that_is_read_as_lines_is_told_of_the_flag() {
    let run = shell().run(r"printf 'id,n\n007,1\n' | kseek get t --keys-from -");
    assert!(run.code == 1 && run.stderr.contains("--column NAME"), "{}", run.stderr);
}
