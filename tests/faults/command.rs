//! What the command says of a cluster's faults.

use std::process::Command;

use crate::fake::{Fake, Log, TOPIC};

#[test]
fn throttling_is_noted_once() {
    for (throttled_replies, notes) in [(0, 0), (3, 1)] {
        let fake = Fake::new(vec![Log::of(4)]);
        fake.on_fetch(move |call| {
            call.reply.throttle_time_ms = (call.nth < throttled_replies).into();
        });
        let output = Command::new(env!("CARGO_BIN_EXE_kseek"))
            .env_clear()
            .args(["read", TOPIC, "--count", "--fetch-size", "100", "-b", &fake.address()])
            .output()
            .unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.stdout, b"20\n", "{stderr}");
        assert_eq!(stderr.matches("throttled by a broker's quota").count(), notes, "{stderr}");
    }
}
