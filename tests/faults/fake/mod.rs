//! A cluster with one topic, on loopback, in which a test can change any reply or its delivery.

mod answer;
mod groups;
mod serve;
mod world;

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

pub(crate) use groups::GROUP;
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::{
    ApiKey, ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse, DescribeGroupsRequest,
    DescribeGroupsResponse, FetchRequest, FetchResponse, ListGroupsRequest, ListGroupsResponse,
    ListOffsetsRequest, ListOffsetsResponse, MetadataRequest, MetadataResponse, OffsetFetchRequest,
    OffsetFetchResponse, SaslAuthenticateRequest, SaslAuthenticateResponse,
};
use kseek::{Client, ClientBuilder, Error, ErrorKind, Query, Scan, Summary, Topic};
use tokio::net::TcpSocket;
pub(crate) use world::{Log, Release, Seen, T0, TOPIC, World};

/// The time-out where it must not run out, however busy the machine is.
pub(crate) const AMPLE: Duration = Duration::from_secs(60);

/// The time-out where a test waits for it.
pub(crate) const BRIEF: Duration = Duration::from_millis(1200);

pub(crate) struct Fake {
    shared: Arc<Mutex<Shared>>,
    listeners: Vec<SocketAddr>,
}

struct Shared {
    world: World,
    on_metadata: Hook<MetadataRequest, MetadataResponse>,
    on_list_offsets: Hook<ListOffsetsRequest, ListOffsetsResponse>,
    on_fetch: Hook<FetchRequest, FetchResponse>,
    on_login: Hook<SaslAuthenticateRequest, SaslAuthenticateResponse>,
    on_list_groups: Hook<ListGroupsRequest, ListGroupsResponse>,
    on_describe_groups: Hook<DescribeGroupsRequest, DescribeGroupsResponse>,
    on_describe_consumers: Hook<ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse>,
    on_fetch_commits: Hook<OffsetFetchRequest, OffsetFetchResponse>,
    on_frame: FrameHook,
    is_closed: bool,
}

type Hook<Q, R> = Box<dyn FnMut(&mut Call<'_, Q, R>) + Send>;
type FrameHook = Box<dyn FnMut(&Seen, &mut Vec<u8>) -> Delivery + Send>;

/// A request, and the reply that a sound broker would give.
pub(crate) struct Call<'a, Q, R> {
    /// How many requests of this kind came before it.
    pub(crate) nth: usize,
    pub(crate) version: i16,
    pub(crate) request: Q,
    pub(crate) reply: R,
    /// A change shows from the next request on.
    pub(crate) world: &'a mut World,
}

/// What becomes of a reply's bytes.
#[derive(Clone, Copy)]
pub(crate) enum Delivery {
    Send,
    /// A byte at a time, with this pause after each.
    Dribble(Duration),
    Delay(Duration),
    /// Sends them, and then never answers on this connection again.
    Stall,
    Close,
    Reset,
}

/// The (partition, offset) of each record that a scan gave, and how it ended.
#[derive(Debug)]
pub(crate) struct Outcome {
    pub(crate) places: Vec<(i32, i64)>,
    pub(crate) error: Option<Error>,
    pub(crate) summary: Summary,
}

impl Fake {
    /// One broker of the latest release.
    pub(crate) fn new(logs: Vec<Log>) -> Self {
        Self::start(Release::V4_3, 1, logs)
    }

    /// The partitions are led by the brokers in turn.
    pub(crate) fn start(release: Release, brokers: usize, logs: Vec<Log>) -> Self {
        let sockets: Vec<_> =
            (0..brokers).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
        let listeners: Vec<_> = sockets.iter().map(|it| it.local_addr().unwrap()).collect();
        let shared = Arc::new(Mutex::new(Shared {
            world: World::new(release, listeners.clone(), logs),
            on_metadata: Box::new(|_| {}),
            on_list_offsets: Box::new(|_| {}),
            on_fetch: Box::new(|_| {}),
            on_login: Box::new(|_| {}),
            on_list_groups: Box::new(|_| {}),
            on_describe_groups: Box::new(|_| {}),
            on_describe_consumers: Box::new(|_| {}),
            on_fetch_commits: Box::new(|_| {}),
            on_frame: Box::new(|_, _| Delivery::Send),
            is_closed: false,
        }));
        for (socket, node) in sockets.into_iter().zip(0..) {
            let shared = shared.clone();
            thread::spawn(move || serve::accept(&shared, node, &socket));
        }
        Self { shared, listeners }
    }

    pub(crate) fn address(&self) -> String {
        self.listeners[0].to_string()
    }

    pub(crate) fn world<T>(&self, visit: impl FnOnce(&mut World) -> T) -> T {
        visit(&mut lock(&self.shared).world)
    }

    pub(crate) fn count(&self, key: ApiKey) -> usize {
        self.world(|world| world.count(key))
    }

    pub(crate) fn on_metadata(
        &self,
        hook: impl FnMut(&mut Call<'_, MetadataRequest, MetadataResponse>) + Send + 'static,
    ) {
        lock(&self.shared).on_metadata = Box::new(hook);
    }

    pub(crate) fn on_list_offsets(
        &self,
        hook: impl FnMut(&mut Call<'_, ListOffsetsRequest, ListOffsetsResponse>) + Send + 'static,
    ) {
        lock(&self.shared).on_list_offsets = Box::new(hook);
    }

    pub(crate) fn on_fetch(&self, hook: impl FnMut(&mut FetchCall<'_>) + Send + 'static) {
        lock(&self.shared).on_fetch = Box::new(hook);
    }

    pub(crate) fn on_login(
        &self,
        hook: impl FnMut(&mut Call<'_, SaslAuthenticateRequest, SaslAuthenticateResponse>)
        + Send
        + 'static,
    ) {
        lock(&self.shared).on_login = Box::new(hook);
    }

    pub(crate) fn on_list_groups(
        &self,
        hook: impl FnMut(&mut Call<'_, ListGroupsRequest, ListGroupsResponse>) + Send + 'static,
    ) {
        lock(&self.shared).on_list_groups = Box::new(hook);
    }

    pub(crate) fn on_describe_groups(
        &self,
        hook: impl FnMut(&mut Call<'_, DescribeGroupsRequest, DescribeGroupsResponse>) + Send + 'static,
    ) {
        lock(&self.shared).on_describe_groups = Box::new(hook);
    }

    pub(crate) fn on_describe_consumers(
        &self,
        hook: impl FnMut(&mut Call<'_, ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse>)
        + Send
        + 'static,
    ) {
        lock(&self.shared).on_describe_consumers = Box::new(hook);
    }

    pub(crate) fn on_fetch_commits(
        &self,
        hook: impl FnMut(&mut Call<'_, OffsetFetchRequest, OffsetFetchResponse>) + Send + 'static,
    ) {
        lock(&self.shared).on_fetch_commits = Box::new(hook);
    }

    /// The hook gets each encoded reply to this kind of request, with its size in front.
    pub(crate) fn on_frame(
        &self,
        key: ApiKey,
        mut hook: impl FnMut(usize, &mut Vec<u8>) -> Delivery + Send + 'static,
    ) {
        lock(&self.shared).on_frame = Box::new(move |seen, frame| match seen.key == key {
            true => hook(seen.nth, frame),
            false => Delivery::Send,
        });
    }

    pub(crate) fn client(&self, timeout: Duration) -> ClientBuilder {
        Client::builder([self.address()]).timeout(timeout)
    }

    /// The command with these arguments, and none of the environment's settings.
    #[cfg(feature = "cli")]
    pub(crate) fn command(&self, line: &str) -> std::process::Command {
        let mut kseek = std::process::Command::new(env!("CARGO_BIN_EXE_kseek"));
        kseek.env_clear().args(line.split_whitespace()).args(["-b", &self.address()]);
        kseek.env("KSEEK_INDEX_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/no-index"));
        kseek
    }

    pub(crate) async fn topic(&self) -> Topic {
        self.client(AMPLE).connect().await.unwrap().topic(TOPIC).await.unwrap()
    }

    pub(crate) async fn run(&self, query: Query) -> Outcome {
        Outcome::with(self.client(AMPLE), query).await
    }

    /// Reads everything, a few batches a request.
    pub(crate) async fn read(&self, timeout: Duration) -> Outcome {
        Outcome::with(self.client(timeout), Query::forward().fetch_size(400)).await
    }

    pub(crate) async fn assert_reads_all(&self) {
        let expected = self.world(|world| world.places());
        assert_eq!(self.read(AMPLE).await.complete(), expected);
    }

    /// Reading gives a correct start of the answer, and then an error.
    pub(crate) async fn assert_fails(&self, timeout: Duration, kind: ErrorKind, text: &str) {
        let expected = self.world(|world| world.places());
        let outcome = self.read(timeout).await;
        assert!(expected.starts_with(&outcome.places), "{outcome:?}");
        outcome.failure(kind, text);
    }
}

impl Drop for Fake {
    fn drop(&mut self) {
        lock(&self.shared).is_closed = true;
        self.listeners.iter().for_each(|listener| drop(TcpStream::connect(listener)));
        if !thread::panicking() {
            assert_eq!(self.world(|world| world.offences.clone()), [""; 0]);
        }
    }
}

pub(crate) type FetchCall<'a> = Call<'a, FetchRequest, FetchResponse>;

impl FetchCall<'_> {
    pub(crate) fn parts(&mut self) -> impl Iterator<Item = &mut PartitionData> {
        self.reply.responses.iter_mut().flat_map(|topic| &mut topic.partitions)
    }

    /// Where the first partition is read from.
    pub(crate) fn offset(&self) -> i64 {
        self.request.topics[0].partitions[0].fetch_offset
    }

    pub(crate) fn withhold(&mut self) {
        self.parts().for_each(|part| part.records = None);
    }

    pub(crate) fn refuse(&mut self, code: i16) {
        self.withhold();
        self.parts().for_each(|part| (part.error_code, part.high_watermark) = (code, -1));
    }
}

impl Outcome {
    pub(crate) async fn with(client: ClientBuilder, query: Query) -> Self {
        match async { client.connect().await?.topic(TOPIC).await }.await {
            Ok(topic) => Self::of(topic.scan(query)).await,
            Err(error) => {
                Self { places: Vec::new(), error: Some(error), summary: Summary::default() }
            }
        }
    }

    pub(crate) async fn of(mut scan: Scan) -> Self {
        let mut places = Vec::new();
        let drain = async {
            while let Some(record) = scan.try_next().await? {
                places.push((record.partition(), record.offset()));
            }
            Ok(())
        };
        let end: Result<(), Error> =
            tokio::time::timeout(AMPLE / 2, drain).await.expect("it hangs");
        assert!(scan.try_next().await.unwrap().is_none(), "nothing follows the end or an error");
        Self { places, error: end.err(), summary: scan.summary() }
    }

    #[track_caller]
    pub(crate) fn complete(&self) -> &[(i32, i64)] {
        assert!(self.error.is_none(), "{:?}", self.error);
        &self.places
    }

    #[track_caller]
    pub(crate) fn offsets(&self) -> Vec<i64> {
        self.complete().iter().map(|&(_, offset)| offset).collect()
    }

    #[track_caller]
    pub(crate) fn failure(&self, kind: ErrorKind, text: &str) -> &Error {
        let error = self.error.as_ref().unwrap_or_else(|| panic!("no error: {self:?}"));
        assert!(error.kind() == kind && error.to_string().contains(text), "{error:?}");
        error
    }
}

/// An address that refuses connections. Holding the socket keeps its port from being reused.
pub(crate) fn dead_address() -> (TcpSocket, SocketAddr) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

pub(crate) async fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < AMPLE / 2, "never: {what}");
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

/// Runs cases side by side, so that their waits overlap.
pub(crate) async fn together<T, F>(cases: impl IntoIterator<Item = T>, test: impl Fn(T) -> F)
where
    F: Future<Output = ()> + Send + 'static,
{
    cases.into_iter().map(test).collect::<tokio::task::JoinSet<_>>().join_all().await;
}

fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
