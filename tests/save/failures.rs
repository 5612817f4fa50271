//! Runs that end early, run at once, or are aimed at the wrong place, and copies that are damaged.

use std::fs::{self, File};
use std::sync::{Arc, Mutex};

use kseek::DoubtKind::Continued;
use kseek::{Filter, Position, Query};
use tempfile::TempDir;

use crate::support::{answer, assert_fails, files, log, open, plain_log, record, segment};

#[test]
fn whatever_a_killed_run_wrote_is_ignored_and_then_replaced() {
    let value = vec![b'v'; 20_000];
    let source =
        log(|log| (0..12).try_for_each(|it| log.write(&[record(it).value(&value).build()])));
    let copy = TempDir::new().unwrap();
    let manifest = copy.path().join("t.manifest");
    open(&source).save(&copy, Query::forward().end(5)).unwrap();
    let committed = fs::read(&manifest).unwrap();
    let committed_bytes = fs::metadata(segment(&copy, 0)).unwrap().len();
    open(&source).save(&copy, Query::forward()).unwrap();
    let complete = files(&copy);

    for written in [0, 1, 70, 20_100, 100_000] {
        fs::write(&manifest, &committed).unwrap();
        let file = File::options().write(true).open(segment(&copy, 0)).unwrap();
        file.set_len(committed_bytes + written).unwrap();
        fs::write(segment(&copy, 11), "half a batch").unwrap();
        fs::write(copy.path().join("t.tmp"), "half a manifest").unwrap();
        assert_eq!(answer(&copy, Query::forward()), (Vec::from_iter(0..5), vec![Continued]));
        assert_eq!(answer(&copy, Query::backward().since(3)).0, [4, 3]);

        open(&source).save(&copy, Query::forward()).unwrap();
        assert!(files(&copy) == complete, "{written}");
    }
}

#[test]
fn a_run_that_fails_keeps_what_it_had_read() {
    let source = log(|log| log.write(&Vec::from_iter((0..10).map(|it| record(it).build()))));
    let failing_at = |offset| {
        let test = move |it: &kseek::RecordView<'_>| match it.offset() == offset {
            true => Err("it is down".into()),
            false => Ok(true),
        };
        Query::forward().filter(Filter::try_custom(test).named("all"))
    };
    let copy = TempDir::new().unwrap();
    assert_fails(open(&source).save(&copy, failing_at(4)), "it is down");
    assert_eq!(answer(&copy, failing_at(-1)), (vec![0, 1, 2, 3], vec![Continued]));
    open(&source).save(&copy, failing_at(-1)).unwrap();
    assert_eq!(answer(&copy, failing_at(-1)), (Vec::from_iter(0..10), vec![]));
}

#[test]
fn a_key_that_the_cleaner_moved_past_the_end_of_a_run_is_in_doubt() {
    for end in [None, Some(Position::Latest)] {
        // Once the run has fixed its end, the record that was at offset 1 is written again at 3.
        let source = log(|log| log.write(&[0, 2].map(|it| record(it).build())));
        let moved = log(|log| log.write(&[record(3).key("1").build()]));
        let grown = [segment(&source, 0), segment(&moved, 3)].map(|it| fs::read(it).unwrap());
        let path = segment(&source, 0);
        let ends_run = Filter::try_custom(move |it| match it.offset() {
            0 => Ok(fs::write(&path, grown.concat()).map(|()| true)?),
            3 => Err("it is down".into()),
            _ => Ok(true),
        });
        let copy = TempDir::new().unwrap();
        let query = Query::forward().threads(0).filter(ends_run.named("all"));
        match end {
            Some(end) => drop(open(&source).save(&copy, query.end(end)).unwrap()),
            None => assert_fails(open(&source).save(&copy, query), "it is down"),
        }
        let all = || Query::forward().filter(Filter::custom(|_| true).named("all"));
        assert_eq!(answer(&copy, all().key("1")), (vec![], vec![Continued]));
        assert_eq!(answer(&copy, all().end(3)), (vec![0, 2], vec![]));
        open(&source).save(&copy, all()).unwrap();
        assert_eq!(answer(&copy, all().key("1")), (vec![3], vec![]));
    }
}

#[test]
fn two_runs_at_once_cannot_both_proceed() {
    let source = plain_log(0..1);
    let copy = TempDir::new().unwrap();
    let second = Arc::new(Mutex::new(None));
    let (topic, path, result) = (open(&source), copy.path().to_owned(), second.clone());
    let starts_second = Filter::custom(move |_| {
        *result.lock().unwrap() = Some(topic.save(&path, Query::forward()));
        true
    });
    open(&source).save(&copy, Query::forward().filter(starts_second.named("all"))).unwrap();
    assert_fails(second.lock().unwrap().take().unwrap(), "another run is saving this topic");
}

#[test]
fn nothing_is_written_among_a_brokers_files() {
    let source = plain_log(0..3);
    let broker = plain_log(0..1);
    let save = |path| open(&source).save(broker.path().join(path), Query::forward());
    let before = files(&broker);
    assert_fails(save(""), "kseek did not save this log");
    assert_fails(save("t-0"), "holds a partition's segments");
    assert_eq!(files(&broker), before);

    fs::write(broker.path().join("meta.properties"), "").unwrap();
    for path in ["", "new", "t-0/new", "new/../new"] {
        assert_fails(save(path), "never writes in a broker's directory");
    }
    #[cfg(unix)]
    {
        let link = source.path().join("link");
        std::os::unix::fs::symlink(broker.path(), &link).unwrap();
        assert_fails(open(&source).save(link.join("new"), Query::forward()), "never writes");
    }
    assert_eq!(fs::read_dir(&broker).unwrap().count(), 2);
}

#[cfg(unix)]
#[test]
fn the_files_are_private() {
    use std::os::unix::fs::PermissionsExt;

    let parent = TempDir::new().unwrap();
    open(plain_log(0..3).path()).save(parent.path().join("copy"), Query::forward()).unwrap();
    for (path, _) in files(&parent) {
        let modes = [&path, path.parent().unwrap()].map(|it| it.metadata().unwrap().permissions());
        assert_eq!(modes.map(|it| it.mode() & 0o777), [0o600, 0o700], "{path:?}");
    }
}

#[test]
fn a_copy_that_has_lost_bytes_or_its_manifest_is_an_error() {
    let source = plain_log(0..3);
    let copy = TempDir::new().unwrap();
    let bytes = open(&source).save(&copy, Query::forward()).unwrap().bytes();
    // The file still ends in a whole batch, so only the manifest shows the loss.
    File::options().write(true).open(segment(&copy, 0)).unwrap().set_len(bytes / 3).unwrap();
    assert_fails(open(&copy).latest("2"), "missing or cut short");
    assert_fails(open(&source).save(&copy, Query::forward()), "missing or cut short");

    let manifest = copy.path().join("t.manifest");
    fs::write(&manifest, "kseek copy 2\n").unwrap();
    assert_fails(open(&source).save(&copy, Query::forward()), "needs a newer kseek");
    fs::remove_file(manifest).unwrap();
    assert_fails(open(&source).save(&copy, Query::forward()), "has lost its manifest");
    assert!(segment(&copy, 0).exists());
}
