//! The records between two times, from a broker's files. The same query runs on a cluster.
//!
//! `cargo run --example time_window -- testdata/demo orders SINCE_MS UNTIL_MS`

use kseek::Query;
use kseek::logdir::LogDir;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, directory, topic, since, until] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: time_window LOG_DIR TOPIC SINCE_MS UNTIL_MS".into());
    };
    let query = Query::forward().since(since.parse()?).until(until.parse()?);
    let mut scan = LogDir::open([directory])?.topic(topic)?.scan(query);
    for record in &mut scan {
        println!("{:?}", record?);
    }
    if scan.summary().until_cuts() > 0 {
        eprintln!("records written very late were not looked for; `any_lateness` finds those too");
    }
    Ok(())
}
