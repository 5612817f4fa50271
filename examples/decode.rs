//! Prints the records in a segment file, using only the batch decoder.
//!
//! `cargo run --example decode -- testdata/demo/orders-0/00000000000000000000.log`

use kseek::batch::{BatchDecoder, batches};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let bytes = std::fs::read(std::env::args().nth(1).ok_or("usage: decode FILE")?)?;
    let (mut batches, mut decoder) = (batches(&bytes), BatchDecoder::new());
    for batch in &mut batches {
        let batch = batch?;
        batch.check_crc()?;
        if batch.is_control() {
            println!("{:?}", decoder.control(batch)?);
            continue;
        }
        for record in decoder.records(batch)? {
            println!("{:?}", record?);
        }
    }
    if !batches.remainder().is_empty() {
        eprintln!("the file ends {} bytes into a batch", batches.remainder().len());
    }
    Ok(())
}
