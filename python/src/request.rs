//! Turns the arguments of `get`, `read` and `table` into the library's `Search`.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::str::FromStr;

use kseek::decode::{Pointer, Side};
use kseek::search::input::{self, FieldTest, OffsetBound, OffsetRange, PartitionList};
use kseek::search::{ArrowOptions, Decoding, DecodingOptions, Search, SearchBuilder};
use kseek::{Isolation, Partitioner, Query};

use crate::argument::Argument;
use crate::call::Call;
use crate::decoding;
use crate::error::{Failure, Result};
use crate::source::OpenSource;

const ISOLATIONS: &[(&str, Isolation)] = &[
    ("read_committed", Isolation::ReadCommitted),
    ("read_uncommitted", Isolation::ReadUncommitted),
];

const PARTITIONERS: &[(&str, Partitioner)] = &[
    ("murmur2", Partitioner::Murmur2),
    ("crc32", Partitioner::Crc32),
    ("fnv1a", Partitioner::Fnv1a),
];

/// The arguments that are true or false.
const SWITCHES: [&str; 13] = [
    "deleted",
    "json_keys",
    "lenient",
    "no_index",
    "no_time_lookup",
    "per_partition",
    "raw",
    "reverse",
    "stored_keys",
    "strict",
    "table",
    "undecodable",
    "utc",
];

/// An open search, and the form in which its records are wanted.
pub(crate) struct Request {
    pub(crate) search: Search,
    pub(crate) is_raw: bool,
    pub(crate) arrow: ArrowOptions,
}

impl Request {
    pub(crate) fn open(
        open: &OpenSource,
        topics: &str,
        arguments: &[Argument],
        call: &Call,
    ) -> Result<Self> {
        let switches = switches(arguments)?;
        let is_set = |name| switches.contains(name);
        let range = range(arguments)?;
        let mut query = query(arguments, &switches)?.cancel_on(call.cancel_flag.clone());
        let mut options = decoding::no_options().scalar_keys_by_value();
        let mut builder =
            Search::builder(&open.settings, topics).source(&open.source).range(&range);
        for argument in arguments {
            (query, builder, options) = apply(query, builder, options, argument)?;
        }
        if named(arguments, "key").next().is_some() {
            builder = builder.key_any_of(named(arguments, "key").map(Argument::bytes));
        }
        if is_set("table") {
            builder = builder.table();
        }
        if is_set("deleted") {
            builder = builder.keep_deleted_keys();
        }
        if is_set("undecodable") {
            builder = builder.undecodable();
        }
        if is_set("no_index") {
            builder = builder.no_index();
        }
        if is_set("json_keys") {
            options = options.compare_json_keys();
        }
        if !is_set("utc") {
            options = options.local_time();
        }

        let observer = call.clone();
        let builder =
            builder.query(query).decoding(options).on_event(move |it| observer.observe(it));
        let search = builder.open().map_err(Failure::in_arguments)?;
        let decoding = search.decoding();
        if is_set("stored_keys")
            && (!decoding.takes_keys_verbatim() || decoding.decoder(Side::Key).matches_decoded())
        {
            return Err(Failure::argument(
                "bytes stand for a key as it is stored, but these keys are decoded; give the key as \
                 a record's `key` has it, or use key_format=\"string\" with no charset or key_window",
            ));
        }
        if let [(topic, partition), ..] =
            range.check_lists(search.topics()).map_err(Failure::in_arguments)?[..]
        {
            call.add_warning(format!(
                "start has no offset for {topic}-{partition}, so the log's end is used there"
            ));
        }
        Ok(Self { search, is_raw: is_set("raw"), arrow: arrow_options(arguments, is_set("raw"))? })
    }

    /// How to decode the records, unless they are wanted raw.
    pub(crate) fn decoding(&self) -> Option<Decoding> {
        (!self.is_raw).then(|| self.search.decoding().clone())
    }
}

fn named<'a>(arguments: &'a [Argument], name: &'a str) -> impl Iterator<Item = &'a Argument> {
    arguments.iter().filter(move |argument| argument.name == name)
}

fn parsed<T: FromStr<Err: Display>>(arguments: &[Argument], name: &str) -> Result<Option<T>> {
    named(arguments, name).last().map(Argument::parse).transpose()
}

/// The names of the switches that are true.
fn switches(arguments: &[Argument]) -> Result<BTreeSet<&str>> {
    let mut names = BTreeSet::new();
    for argument in arguments {
        if SWITCHES.contains(&&*argument.name) && argument.is_true()? {
            names.insert(&*argument.name);
        }
    }
    Ok(names)
}

fn range(arguments: &[Argument]) -> Result<OffsetRange> {
    let partitions: Option<PartitionList> = parsed(arguments, "partitions")?;
    let [start, end] = ["start", "end"].map(|name| parsed::<OffsetBound>(arguments, name));
    OffsetRange::new(partitions.iter().flat_map(PartitionList::iter), start?, end?)
        .map_err(Failure::in_arguments)
}

/// The parts of the query that depend on several arguments.
fn query(arguments: &[Argument], switches: &BTreeSet<&str>) -> Result<Query> {
    let is_set = |name| switches.contains(name);
    let mut query = if is_set("reverse") { Query::backward() } else { Query::forward() };
    query = match (parsed(arguments, "limit")?, is_set("per_partition")) {
        (Some(limit), true) => query.limit_per_partition(limit),
        (Some(limit), false) => query.limit(limit),
        (None, true) => return Err(Failure::argument("per_partition needs a limit")),
        (None, false) => query,
    };
    query = match (is_set("strict"), is_set("lenient")) {
        (true, true) => return Err(Failure::argument("strict and lenient exclude each other")),
        (true, false) => query.strict(),
        (false, true) => query.lenient(),
        (false, false) => query,
    };
    let [since, until] = ["since_ms", "until_ms"].map(|name| parsed::<i64>(arguments, name));
    if since?.zip(until?).is_some_and(|(since, until)| since > until) {
        return Err(Failure::argument("since is later than until"));
    }
    if named(arguments, "order_by").next().is_some()
        && parsed(arguments, "limit")?.unwrap_or(1_u64) != 1
    {
        return Err(Failure::argument(
            "order_by chooses one record for each key, and takes no limit",
        ));
    }
    Ok(if is_set("no_time_lookup") { query.no_time_lookup() } else { query })
}

/// Applies an argument that stands by itself.
fn apply<'a>(
    mut query: Query,
    mut builder: SearchBuilder<'a>,
    mut options: DecodingOptions,
    argument: &Argument,
) -> Result<(Query, SearchBuilder<'a>, DecodingOptions)> {
    match &*argument.name {
        "since_ms" => query = query.since(argument.parse()?),
        "until_ms" => query = query.until(argument.parse()?),
        "lateness" if argument.text()? == "any" => {}
        "lateness" => query = query.lateness(argument.parse_with(input::duration)?),
        "max_bytes" => query = query.max_bytes(argument.parse_with(input::size)?),
        "max_batch_size" => query = query.max_batch_size(argument.parse_with(input::size)?),
        "fetch_size" => query = query.fetch_size(argument.parse_with(input::size)?),
        "threads" => query = query.threads(argument.parse()?),
        "memory" => {
            let bytes = argument.parse_with(input::size)?;
            (query, options) = (query.memory(bytes), options.memory(bytes));
        }

        "isolation_level" => builder = builder.isolation(argument.choice(ISOLATIONS)?),
        "partitioner" => builder = builder.partitioner(argument.choice(PARTITIONERS)?),
        "index_dir" => builder = builder.index_folder(argument.text()?),
        "order_by" => builder = builder.order_by(argument.parse()?),
        "wait" => builder = builder.wait(argument.parse_with(input::duration)?),
        "task" => builder = builder.task(argument.parse()?),

        "key_prefix" => builder = builder.key_prefix(argument.bytes()),
        "header" | "has_header" => {
            builder = match argument.pair() {
                Ok((name, value)) if argument.name == "header" => builder.header(name, value),
                _ => builder.has_header(argument.text()?),
            }
        }
        "contains" => builder = builder.contains(argument.bytes()),
        "word" => builder = builder.word(argument.text()?),
        "regex" => builder = builder.regex(argument.text()?),
        "filter" => builder = builder.jq(argument.text()?),
        "where" => builder = field_equals(builder, Side::Value, argument)?,
        "key_where" => builder = field_equals(builder, Side::Key, argument)?,

        "key" | "partitions" | "start" | "end" | "limit" | "fields" | "columns" => {}
        name if SWITCHES.contains(&name) => {}
        _ => options = decoding::apply(options, argument)?,
    }
    Ok((query, builder, options))
}

fn field_equals<'a>(
    builder: SearchBuilder<'a>,
    side: Side,
    argument: &Argument,
) -> Result<SearchBuilder<'a>> {
    Ok(match &argument.key {
        Some(field) => {
            let pointer =
                Pointer::parse_within(side, field).map_err(|why| argument.invalid(why))?;
            builder.field_equals(side, &pointer, argument.text()?)
        }
        None => {
            let test = argument.parse_with(|text| FieldTest::parse(side, text))?;
            builder.field_equals(side, test.pointer(), test.expected())
        }
    })
}

fn arrow_options(arguments: &[Argument], is_raw: bool) -> Result<ArrowOptions> {
    let fields = named(arguments, "fields").map(Argument::parse).collect::<Result<Vec<_>>>()?;
    let mut options = ArrowOptions::new().fields(fields);
    let (mut columns, mut value_fields) = (Vec::new(), Vec::new());
    for argument in named(arguments, "columns") {
        let name = argument.text()?;
        match name.strip_prefix("value.") {
            Some(field) => {
                columns.extend(value_fields.is_empty().then_some("value"));
                value_fields.push(field);
            }
            None => columns.push(name),
        }
    }
    if !columns.is_empty() {
        options = options.columns(columns);
    }
    if !value_fields.is_empty() {
        options = options.value_fields(value_fields);
    }
    Ok(if is_raw { options.raw() } else { options })
}
