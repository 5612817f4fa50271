//! Writes record batches as a Parquet file.

mod file;
mod writer;

pub use self::file::ParquetFile;
