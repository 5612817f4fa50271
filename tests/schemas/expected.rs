//! The values that were given to the serializers for `testdata/schemas`, as kseek should show them.

use serde_json::{Value, json};

pub(crate) fn avro_keys() -> [Value; 4] {
    [1, 2, 1, 3].map(|id| json!({ "region": "eu", "id": id }))
}

pub(crate) fn avro_orders() -> [Value; 4] {
    let lisbon = json!({ "city": "Lisbon", "country": "PT" });
    let osaka = json!({ "city": "Ōsaka", "country": "JP" });
    [
        json!({ "id": 1, "status": "failed", "note": null, "ship_to": lisbon }),
        json!({ "id": 2, "status": "failed", "note": "card declined", "ship_to": osaka }),
        json!({ "id": 1, "status": "paid", "note": "second try", "ship_to": lisbon }),
        Value::Null,
    ]
}

pub(crate) fn avro_types() -> [Value; 2] {
    let usual = json!({
        "boolean": true,
        "int": 7,
        "long": 9_007_199_254_740_993_i64,
        "float": 0.1,
        "double": -2.5,
        "string": "naïve 注文",
        "bytes": "AP8=",
        "fixed": "YWI=",
        "array": ["Y2Q=", "ZWY="],
        "map": { "z": 1, "a": "one", "m": null },
        "chain": { "next": { "next": null } },
        "date": "2026-03-01",
        "time_millis": "14:05:07.25",
        "time_micros": "14:05:07.000001",
        "timestamp_millis": "2026-01-01T00:00:00.001Z",
        "timestamp_micros": "2026-01-01T00:00:00.000001Z",
        "local_timestamp": "2026-03-01T14:05:00",
        "decimal": "12.50",
        "fixed_decimal": "-0.0042",
        "same_decimal": "3.0000",
        "uuid": "01234567-89ab-cdef-0123-456789abcdef",
        "duration": { "months": 1, "days": 2, "milliseconds": 3 },
        "unknown_logical": 44,
    });
    let changes = json!({
        "int": i32::MIN,
        "long": i64::MIN,
        "float": "NaN",
        "double": "-Infinity",
        "array": [],
        "map": {},
        "chain": null,
        "date": "9999-12-31",
        "timestamp_millis": i64::MAX,
        "timestamp_micros": "1969-12-31T23:59:59.999999Z",
        "decimal": format!("-{}.99", "9".repeat(48)),
    });
    let mut extreme = usual.as_object().unwrap().clone();
    extreme.extend(changes.as_object().unwrap().clone());
    [usual, extreme.into()]
}

pub(crate) fn protobuf_messages() -> [Value; 4] {
    [
        json!({
            "order_id": 9_007_199_254_740_993_i64,
            "status": "FAILED",
            "ship_to": { "city": "Ōsaka", "country": "JP" },
            "placed_at": "2026-01-01T00:00:00Z",
            "wait": "1.500s",
            "coupon": "WINTER",
            "extra": { "gift": true },
            "details": [
                { "@type": "type.googleapis.com/shop.Refund.Line", "sku": "SKU-1" },
                { "@type": "type.googleapis.com/google.protobuf.Duration", "value": "1.500s" },
                { "@type": "type.googleapis.com/other.Thing", "value": "CAE=" },
            ],
            "total": { "currency_code": "EUR", "units": 12, "nanos": 500_000_000 },
            "shelves": { "9": "low", "10": "top" },
            "token": "AP8=",
            "weight": 0.1,
            "serial": 0,
            "cash": false,
        }),
        json!({
            "order_id": 0, "status": "CREATED", "details": [], "shelves": {}, "token": "", "weight": 0.0,
        }),
        json!({ "order_id": 7, "labels": { "by": "web" } }),
        json!({ "cents": -5 }),
    ]
}
