//! `--keys-from FILE`, as people save lists and sheets.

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
    let files: [Vec<u8>; 15] = [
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
        format!("Orders; by id, oldest first\n\nAs of,today,\n{plain}").into(),
        format!("\u{feff}\u{feff}{plain}\u{feff}{plain}").into(),
        "Orders, open\nname|id\na|007\nb|e\u{301},1\nc|gone\n".into(),
        "id\n'007\n\u{200b}-x\ngone\n".into(),
        b"\xbf\xcd\xbb\xa7,id\r\n\xbc\xd7,007\r\n\x95\x5c,gone\r\n".into(),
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
        (b"007\n008\n", "the widest row has '007'"),
        (b"id,id\n1,2\n", "several columns"),
        (b"name,id\nAda, Lady,007\n", "line 2: the row has 3 cells"),
        (b"name,id\n007\n", "line 2: the row has 1 cell,"),
        (b"id,name\n007,\"Ada\n008,Bo\n", "line 2: a quote is never closed"),
        (b"id\n007\n1.23457E+11\n", "line 3: '1.23457E+11' was not found, but a spreadsheet"),
        (b"id\r\n007\r\n1.2e+11\r\n", "line 3: '1.2e+11' was not found"),
        (b"sep=;\nid\n\n\"a\nb\"\n\n1;2\n", "line 7: the row has 2 cells"),
        (b"id\n\xe9\n", "--charset"),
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
        ("1\n", "note: 1 row has an empty cell in that column, and will be skipped\n")
    );
}

#[test]
fn a_sheet_that_is_read_as_lines_is_told_of_the_flag() {
    let run = shell().run(r"printf 'id,n\n007,1\n' | kseek get t --keys-from -");
    assert!(run.code == 2 && run.stderr.contains("--column NAME"), "{}", run.stderr);
    assert!(run.stderr.contains("line 2: '007,1' was not found, but '007' was"), "{}", run.stderr);

    // With no cell that is a key, the lines are absent however they are read.
    let run = shell().run(r"printf 'eu,1\neu,2\n' | kseek get t --keys-from - --absent");
    assert_eq!((run.code, &*run.stdout), (1, "eu,1\neu,2\n"));
    assert!(run.stderr.contains("--column NAME"), "{}", run.stderr);
}

#[test]
fn rows_past_those_whose_cells_are_looked_up_are_in_doubt_unless_keys_are_like_them() {
    let get = |more| {
        let rows = format!("(seq -f 'a,b%g' 60000; echo {more})");
        shell().run(&format!("{rows} | kseek get t --keys-from - --absent --count"))
    };
    let run = get("x,007");
    assert!(run.code == 2 && run.stderr.contains("it may be a row"), "{}", run.stderr);
    assert_eq!(get("é,1").stdout, "60000\n");
}

/// Each record's value is its key in angle brackets.
fn with_keys(keys: &[&str]) -> Shell {
    let log = keys.iter().fold(partition(), |log, key| log.put(0, key, format!("<{key}>")));
    Shell::with([("t-0", log)])
}

#[test]
fn an_untidy_list_gives_the_clean_lists_result() {
    let shell = with_keys(&["12", "ö\"", "z"]);
    let untidy: [fn(&str) -> String; 9] = [
        |key| format!("  {key}\t"),
        |key| format!("\u{feff}{key}\u{a0}\u{200e}"),
        |key| format!("\"{}\",", key.replace('"', "\"\"")),
        |key| format!(" ' {key} ' "),
        |key| format!("“{key}”"),
        |key| format!(";{key};;\n;;;"),
        |key| format!("'{key}"),
        |key| key.replace('ö', "o\u{308}").replace('2', "2.0"),
        |key| format!("{key} \n{key}\n {key}"),
    ];
    for spell in untidy {
        let list = ["z", "32", "12", "ö\"", "gone", "12"].map(spell).join("\n");
        shell.write("ids", &list);
        let get = |flags| shell.run(&format!("kseek get t --keys-from ids {flags}"));
        for flags in ["--format %s", "--format %s --order-by header:v", "--format %s --memory 1"] {
            assert_eq!(get(flags).stdout, "<z><12><ö\">", "{list}");
        }
        let absent = get("--absent");
        assert_eq!((absent.code, &*absent.stdout), (1, "32\ngone\n"), "{list}");
        assert!(absent.stderr.contains("2 of 5 keys"), "{list}: {}", absent.stderr);
    }
}

#[test]
fn a_key_that_exists_as_it_is_spelt_wins() {
    let odd = ["k ", " k", "\"k\"", "k,", "1.0", "1,000", "1.5E+10", "o\u{308}", ",,"];
    let shell = with_keys(&[&odd[..], &["k", "1", "1000", "ö"]].concat());
    let get = |list: &str, flags| {
        shell.write("ids", list);
        shell.stdout(&format!("kseek get t --keys-from ids --format %s {flags}"))
    };
    assert_eq!(get(&odd.join("\n"), ""), odd.map(|key| format!("<{key}>")).concat());
    assert_eq!(get("id;n\nk ;1\n1,000;2\n", "--column id"), "<k ><1,000>");
    // The clean key comes where it is first meant.
    assert_eq!(get("k \n1\nk\n", ""), "<k ><1><k>");
    assert_eq!(get("k \n1\n'k'\nö\n", ""), "<k ><1><k><ö>");
}

#[test]
fn a_deleted_key_that_loses_to_the_spelt_one_does_not_count() {
    let shell = Shell::with([("t-0", partition().put(0, "k ", "").delete(1, "k"))]);
    let code = |line| shell.run(&format!("echo '{line}' | kseek get t --keys-from -")).code;
    assert_eq!([code("k "), code(" k")], [0, 3]);
}

#[test]
fn a_key_that_may_have_been_changed_is_never_called_absent() {
    let shell = with_keys(&["a", "1001", "1234567890123456789", "é"]);
    for (line, cause) in [
        (&b"1,001"[..], "'1001' was"),
        (b"1.001,00", "'1001' was"),
        (b"\"1 001\"", "'1001' was"),
        (b"1001,0", "'1001' was"),
        (b"1,23457E+18", "rounded"),
        (b"1.2345678901234568e18", "rounded"),
        (b"1234567890123450000", "15 digits"),
        (b"\xe9", "not UTF-8"),
        (b"\xef\xbf\xbd", "lost"),
    ] {
        shell.write("ids", [b"a\n", line].concat());
        let get = |flags| shell.run(&format!("kseek get t --keys-from ids {flags}"));
        let run = get("--absent");
        assert_eq!((run.code, &*run.stdout), (2, ""), "{cause}");
        assert!(
            run.stderr.contains("ids, line 2: ") && run.stderr.contains(cause),
            "{}",
            run.stderr
        );
        assert_eq!(get("--format %s").stdout, "<a>");
        let run = get("--absent --count --lenient");
        assert!(run.stdout == "1\n" && run.stderr.contains(cause), "{}", run.stderr);
    }
    shell.write("ids", "12e4\n2,002\n1234567890123456789\n1234567890123450000\n");
    let run = shell.run("kseek get t --keys-from ids --absent");
    assert_eq!((run.code, &*run.stdout), (1, "12e4\n2,002\n1234567890123450000\n"));
}

#[test]
fn a_key_that_is_not_utf_8_is_found_by_its_bytes() {
    let shell = Shell::with([("t-0", partition().put(0, b"caf\xe9", "found"))]);
    assert_eq!(
        shell.stdout(r"printf 'caf\xe9 \n' | kseek get t --keys-from - --format %s"),
        "found"
    );
}

#[test]
fn keys_of_other_formats_are_cleaned_too() {
    let log = partition().put(0, 7_i32.to_be_bytes(), "seven").put(1, 9_i32.to_be_bytes(), "nine");
    let shell = Shell::with([("t-0", log)]);
    shell.write("ids", "\"9\"\n 8 \n7.0\n,\n");
    let get = |flags| shell.run(&format!("kseek get t --keys-from ids --key-format int32 {flags}"));
    assert_eq!(get("--format %s").stdout, "nineseven");
    assert_eq!(get("--absent").stdout, "8\n");
}

#[test]
fn a_list_that_is_not_utf_8_is_read_in_the_charset() {
    // In GBK, the second byte of 昞 is a backslash.
    let shell = Shell::with([("t-0", partition().put(0, b"\x95\x5c", "found"))]);
    let files: [&[u8]; 3] = [
        b"\xb1\xe0\xba\xc5\n\x95\x5c \n\xbc\xd7\n",
        "编号\n昞\n甲\n".as_bytes(),
        b"\xff\xfe\x16\x7f\xf7\x53\n\0\x1e\x66\n\0\x32\x75",
    ];
    let get = |flags| shell.run(&format!("kseek get t --keys-from ids --column 编号 {flags}"));
    for file in files {
        shell.write("ids", file);
        assert_eq!(get("--charset gbk --format %s").stdout, "found");
        let run = get("--charset gbk --absent");
        assert_eq!((run.code, &*run.stdout), (1, "甲\n"));
    }
    shell.write("ids", files[0]);
    assert!(get("").stderr.contains("--charset"));
    shell.write("ids", [files[0], b"\xff\n"].concat());
    assert!(get("--charset gbk").stderr.contains("is not GBK text (line 4)"));
}
