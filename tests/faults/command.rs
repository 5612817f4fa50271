//! What the command says of a cluster's faults.

use std::process::{Command, Output};

use crate::fake::{Fake, Log, TOPIC};

fn kseek(fake: &Fake, command: &str, args: &[&str]) -> Output {
    let mut kseek = Command::new(env!("CARGO_BIN_EXE_kseek"));
    kseek.env_clear().args([command, TOPIC, "-b", &fake.address()]).args(args).output().unwrap()
}

#[test]
fn offsets_that_the_broker_does_not_serve_are_no_ground_for_a_strict_miss() {
    let fake = Fake::new(vec![Log { end: 6, ..Log::of(1) }]);
    for (args, code) in [(&["absent"][..], 1), (&["absent", "--strict"], 2)] {
        let output = kseek(&fake, "get", args);
        assert_eq!(output.status.code(), Some(code), "{output:?}");
    }
}

#[test]
fn throttling_is_noted_once() {
    for (throttled_replies, notes) in [(0, 0), (3, 1)] {
        let fake = Fake::new(vec![Log::of(4)]);
        fake.on_fetch(move |call| {
            call.reply.throttle_time_ms = (call.nth < throttled_replies).into();
        });
        let output = kseek(&fake, "read", &["--count", "--fetch-size", "100"]);
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.stdout, b"20\n", "{stderr}");
        assert_eq!(stderr.matches("throttled by a broker's quota").count(), notes, "{stderr}");
    }
}
