//! Prints the records between two times, from a broker's log directory. The same query also works
//! on a cluster.
//!
//! `cargo run --example time_window -- testdata/demo orders SINCE_MS UNTIL_MS`

use kseek::Query;
use kseek::logdir::LogDir;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, directory, topic, since, until] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: time_window LOG_DIR TOPIC SINCE_MS UNTIL_MS".into());
    };
    let query = Query::forward().since(since.parse()?).until(until.parse()?);
    for record in LogDir::open([directory])?.topic(topic)?.scan(query) {
        println!("{:?}", record?);
    }
    Ok(())
}
