//! Tests of Kafka Connect's JSON envelope (`schema` and `payload`) in a record that has a JSON
//! Schema's id.

use serde_json::json;

use crate::fake_registry::{FakeRegistry, error};
use crate::kseek::ScratchDir;

#[test]
fn filters_see_the_payloads_decimals_and_times() {
    let registry = FakeRegistry::new(|request| match request.path.as_str() {
        "/schemas/ids/7" => (200, json!({"schemaType": "JSON", "schema": "{}"})),
        _ => error(40401, "Subject not found"),
    });
    let decimal = "org.apache.kafka.connect.data.Decimal";
    let fields = json!([
        {"field": "price", "name": decimal, "parameters": {"scale": "2"}},
        {"field": "day", "name": "io.debezium.time.Date"},
    ]);
    let payload = json!({"price": "A1I=", "day": 20513});
    let envelope = json!({"schema": {"type": "struct", "fields": fields}, "payload": payload});
    let scratch = ScratchDir::new();
    scratch.partition(0, &[format!("\0\0\0\0\x07{envelope}")]);
    for test in [
        "--where /payload/price=8.5",
        "--where /payload/price=A1I=",
        "--where /payload/day=2026-03-01",
        "--where /payload/day=20513",
        "--filter .value.payload.price>8",
        r#"--filter .value.payload.day=="2026-03-01""#,
    ] {
        let run =
            scratch.kseek(&format!("read t --format %s --schema-registry {} {test}", registry.url));
        assert_eq!(run.stdout.trim_end(), envelope.to_string(), "{test}: {}", run.stderr);
    }
}
