//! A log directory that a test writes, and batches as JSON for comparisons.

#[path = "../support/encode.rs"]
mod encode;

use std::fs;

use arrow_array::RecordBatch;
use arrow_json::WriterBuilder;
use arrow_json::writer::JsonArray;
use arrow_schema::{DataType, Field};
use kseek::search::{self, ArrowOptions, RecordBatches, Search, SearchBuilder, Settings};
use serde_json::Value;
use tempfile::TempDir;

pub(crate) use self::encode::Rec;
use self::encode::V2;

pub(crate) const TOPIC: &str = "t";

pub(crate) struct Log(pub(crate) TempDir);

impl Log {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// One partition with these values.
    pub(crate) fn of(values: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let log = Self::new();
        log.write(
            0,
            &Vec::from_iter((0..).zip(values).map(|(at, value)| Rec::new(at, at, "k", value))),
        );
        log
    }

    /// Replaces a partition's records.
    pub(crate) fn write(&self, partition: i32, records: &[Rec]) {
        let folder = self.0.path().join(format!("{TOPIC}-{partition}"));
        fs::create_dir_all(&folder).unwrap();
        let batches = records.chunks(5).flat_map(|records| V2::new(records.into()).encode());
        fs::write(folder.join("new"), Vec::from_iter(batches)).unwrap();
        fs::rename(folder.join("new"), folder.join("00000000000000000000.log")).unwrap();
    }

    pub(crate) fn search(&self) -> Search {
        self.search_with(|builder| builder)
    }

    pub(crate) fn search_with(
        &self,
        set: impl FnOnce(SearchBuilder<'_>) -> SearchBuilder<'_>,
    ) -> Search {
        let settings = Settings::builder().log_dir(self.0.path()).load().unwrap();
        set(Search::builder(&settings, TOPIC).no_index()).open().unwrap()
    }

    pub(crate) fn arrow(&self, options: ArrowOptions) -> RecordBatches {
        self.search().arrow(options).unwrap()
    }
}

pub(crate) fn fields(list: &str) -> ArrowOptions {
    ArrowOptions::new().fields(list.split(',').map(|field| field.parse().unwrap()))
}

/// The rows as arrow-json writes them. It cannot write a time zone's name, so those columns are left
/// out.
pub(crate) fn rows(batches: impl IntoIterator<Item = search::Result<RecordBatch>>) -> Vec<Value> {
    let mut writer =
        WriterBuilder::new().with_explicit_nulls(true).build::<_, JsonArray>(Vec::new());
    for batch in batches {
        let mut batch = batch.unwrap();
        batch.columns().iter().for_each(|column| column.to_data().validate_full().unwrap());
        if let Ok(index) = batch.schema().index_of("timestamp") {
            batch.remove_column(index);
        }
        writer.write(&batch).unwrap();
    }
    writer.finish().unwrap();
    serde_json::from_slice(&writer.into_inner()).unwrap()
}

pub(crate) fn column(batches: RecordBatches, name: &str) -> Value {
    rows(batches).into_iter().map(|mut row| row[name].take()).collect()
}

/// The columns in a short notation, such as `a: Int64, b: [json]`.
pub(crate) fn types(batches: &RecordBatches) -> String {
    list(batches.schema().fields())
}

fn list(fields: &arrow_schema::Fields) -> String {
    Vec::from_iter(fields.iter().map(|it| format!("{}: {}", it.name(), type_of(it)))).join(", ")
}

pub(crate) fn type_of(field: &Field) -> String {
    match field.data_type() {
        _ if let Some(name) = field.extension_type_name() => name.replace("arrow.", ""),
        DataType::Struct(fields) => format!("{{{}}}", list(fields)),
        DataType::List(element) => format!("[{}]", type_of(element)),
        DataType::Map(entry, _) if let DataType::Struct(fields) = entry.data_type() => {
            format!("map<{}>", type_of(&fields[1]))
        }
        other => other.to_string(),
    }
}
