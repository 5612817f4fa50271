//! A fake Kafka cluster on loopback, with one topic unless a test adds others.
//!
//! By default its brokers answer correctly. A test injects a fault with a hook such as
//! [`FakeCluster::on_fetch`], which can change a reply before it is encoded, or with
//! [`FakeCluster::on_frame`], which can change the encoded bytes and how they are delivered.

mod groups;
mod responses;
mod scan_result;
mod server;
mod state;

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
use kseek::{Client, ClientBuilder, ErrorKind, Query, Topic};
pub(crate) use scan_result::ScanResult;
pub(crate) use state::{ClusterState, KafkaRelease, Log, PRODUCER, ReceivedRequest, T0, TOPIC};
use tokio::net::TcpSocket;

/// The client's time-out in tests where it must not expire, however busy the machine is.
pub(crate) const LONG_TIMEOUT: Duration = Duration::from_secs(60);

/// The client's time-out in tests that wait for it to expire.
pub(crate) const SHORT_TIMEOUT: Duration = Duration::from_millis(1200);

/// A running fake cluster. Dropping it stops it, and fails the test if the client sent a request
/// that a read-only client must not send.
pub(crate) struct FakeCluster {
    shared: Arc<Mutex<StateAndHooks>>,
    listeners: Vec<SocketAddr>,
}

/// What the test and the brokers' threads share.
struct StateAndHooks {
    state: ClusterState,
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

type Hook<Q, R> = Box<dyn FnMut(&mut HookCall<'_, Q, R>) + Send>;
type FrameHook = Box<dyn FnMut(&ReceivedRequest, &mut Vec<u8>) -> Delivery + Send>;

/// What a hook receives: a request, and the correct reply to it, which the hook may change.
pub(crate) struct HookCall<'a, Q, R> {
    /// How many requests of this kind came before it.
    pub(crate) nth: usize,
    pub(crate) version: i16,
    pub(crate) request: Q,
    pub(crate) reply: R,
    /// A change to the state affects later requests, but not this reply.
    pub(crate) state: &'a mut ClusterState,
}

/// How a broker sends a reply's bytes, and what it does with the connection afterwards.
#[derive(Clone, Copy)]
pub(crate) enum Delivery {
    Send,
    /// Sends this many bytes at a time, with this pause after each piece.
    InPieces(usize, Duration),
    /// Sends the bytes after this pause.
    Delay(Duration),
    /// Sends the bytes, and then never answers on this connection again.
    Hang,
    /// Sends the bytes, and then closes the connection.
    Close,
    /// Sends the bytes, and then resets the connection.
    Reset,
}

impl FakeCluster {
    /// Starts one broker of the latest release. `logs` has a log for each partition of the topic.
    pub(crate) fn new(logs: Vec<Log>) -> Self {
        Self::start(KafkaRelease::V4_3, 1, logs)
    }

    /// Starts this many brokers. The partitions' leaders are assigned round-robin.
    pub(crate) fn start(release: KafkaRelease, brokers: usize, logs: Vec<Log>) -> Self {
        let sockets: Vec<_> =
            (0..brokers).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
        let listeners: Vec<_> = sockets.iter().map(|it| it.local_addr().unwrap()).collect();
        let shared = Arc::new(Mutex::new(StateAndHooks {
            state: ClusterState::new(release, listeners.clone(), logs),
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
            thread::spawn(move || server::accept(&shared, node, &socket));
        }
        Self { shared, listeners }
    }

    /// The bootstrap address, which is that of broker 0.
    pub(crate) fn address(&self) -> String {
        self.listeners[0].to_string()
    }

    /// Reads or changes the cluster's state.
    pub(crate) fn state<T>(&self, visit: impl FnOnce(&mut ClusterState) -> T) -> T {
        visit(&mut lock(&self.shared).state)
    }

    /// How many requests of this kind the brokers have received.
    pub(crate) fn request_count(&self, key: ApiKey) -> usize {
        self.state(|state| state.request_count(key))
    }

    pub(crate) fn on_metadata(
        &self,
        hook: impl FnMut(&mut HookCall<'_, MetadataRequest, MetadataResponse>) + Send + 'static,
    ) {
        lock(&self.shared).on_metadata = Box::new(hook);
    }

    pub(crate) fn on_list_offsets(
        &self,
        hook: impl FnMut(&mut HookCall<'_, ListOffsetsRequest, ListOffsetsResponse>) + Send + 'static,
    ) {
        lock(&self.shared).on_list_offsets = Box::new(hook);
    }

    pub(crate) fn on_fetch(&self, hook: impl FnMut(&mut FetchHookCall<'_>) + Send + 'static) {
        lock(&self.shared).on_fetch = Box::new(hook);
    }

    pub(crate) fn on_login(
        &self,
        hook: impl FnMut(&mut HookCall<'_, SaslAuthenticateRequest, SaslAuthenticateResponse>)
        + Send
        + 'static,
    ) {
        lock(&self.shared).on_login = Box::new(hook);
    }

    pub(crate) fn on_list_groups(
        &self,
        hook: impl FnMut(&mut HookCall<'_, ListGroupsRequest, ListGroupsResponse>) + Send + 'static,
    ) {
        lock(&self.shared).on_list_groups = Box::new(hook);
    }

    pub(crate) fn on_describe_groups(
        &self,
        hook: impl FnMut(&mut HookCall<'_, DescribeGroupsRequest, DescribeGroupsResponse>)
        + Send
        + 'static,
    ) {
        lock(&self.shared).on_describe_groups = Box::new(hook);
    }

    pub(crate) fn on_describe_consumers(
        &self,
        hook: impl FnMut(&mut HookCall<'_, ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse>)
        + Send
        + 'static,
    ) {
        lock(&self.shared).on_describe_consumers = Box::new(hook);
    }

    pub(crate) fn on_fetch_commits(
        &self,
        hook: impl FnMut(&mut HookCall<'_, OffsetFetchRequest, OffsetFetchResponse>) + Send + 'static,
    ) {
        lock(&self.shared).on_fetch_commits = Box::new(hook);
    }

    /// Sets a hook for the encoded replies to one kind of request. It gets the number of earlier
    /// requests of that kind, and the bytes of the reply, which start with its 4-byte size.
    pub(crate) fn on_frame(
        &self,
        key: ApiKey,
        mut hook: impl FnMut(usize, &mut Vec<u8>) -> Delivery + Send + 'static,
    ) {
        lock(&self.shared).on_frame =
            Box::new(
                move |request, frame| {
                    if request.key == key { hook(request.nth, frame) } else { Delivery::Send }
                },
            );
    }

    pub(crate) fn client(&self, timeout: Duration) -> ClientBuilder {
        Client::builder([self.address()]).timeout(timeout)
    }

    /// The `kseek` command with the arguments in `line`, for this cluster and with an empty
    /// environment.
    #[cfg(feature = "cli")]
    pub(crate) fn command(&self, line: &str) -> std::process::Command {
        let mut kseek = std::process::Command::new(env!("CARGO_BIN_EXE_kseek"));
        kseek.env_clear().args(line.split_whitespace()).args(["-b", &self.address()]);
        kseek.env("KSEEK_INDEX_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/no-index"));
        kseek
    }

    pub(crate) async fn topic(&self) -> Topic {
        self.client(LONG_TIMEOUT).connect().await.unwrap().topic(TOPIC).await.unwrap()
    }

    /// Runs a query on the topic with a new client.
    pub(crate) async fn run(&self, query: Query) -> ScanResult {
        ScanResult::connect_and_scan(self.client(LONG_TIMEOUT), query).await
    }

    /// Reads the whole topic, with only a few batches in each request.
    pub(crate) async fn read(&self, timeout: Duration) -> ScanResult {
        ScanResult::connect_and_scan(self.client(timeout), Query::forward().fetch_size(400)).await
    }

    pub(crate) async fn assert_reads_all(&self) {
        let expected = self.state(|state| state.positions());
        assert_eq!(self.read(LONG_TIMEOUT).await.expect_positions(), expected);
    }

    /// Asserts that reading gives a prefix of the right records, and then an error that has `text`.
    pub(crate) async fn assert_fails(&self, timeout: Duration, kind: ErrorKind, text: &str) {
        let expected = self.state(|state| state.positions());
        let result = self.read(timeout).await;
        assert!(expected.starts_with(&result.positions), "{result:?}");
        result.expect_error(kind, text);
    }
}

impl Drop for FakeCluster {
    fn drop(&mut self) {
        lock(&self.shared).is_closed = true;
        // A connection wakes each accepting thread, which then sees that the cluster is closed.
        for listener in &self.listeners {
            let _ = TcpStream::connect(listener);
        }
        if !thread::panicking() {
            assert_eq!(self.state(|state| state.violations.clone()), [""; 0]);
        }
    }
}

pub(crate) type FetchHookCall<'a> = HookCall<'a, FetchRequest, FetchResponse>;

impl FetchHookCall<'_> {
    /// Each partition's part of the reply.
    pub(crate) fn parts(&mut self) -> impl Iterator<Item = &mut PartitionData> {
        self.reply.responses.iter_mut().flat_map(|topic| &mut topic.partitions)
    }

    /// The fetch offset of the request's first partition.
    pub(crate) fn offset(&self) -> i64 {
        self.request.topics[0].partitions[0].fetch_offset
    }

    /// Makes the reply empty, with no error.
    pub(crate) fn remove_records(&mut self) {
        for part in self.parts() {
            part.records = None;
        }
    }

    /// Answers every partition with this error code.
    pub(crate) fn fail_with(&mut self, code: i16) {
        for part in self.parts() {
            part.records = None;
            part.error_code = code;
            part.high_watermark = -1;
        }
    }
}

/// An address that refuses connections. Holding the socket keeps its port from being reused.
pub(crate) fn refusing_address() -> (TcpSocket, SocketAddr) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

/// Polls `condition` until it is true, and panics with `what` if that takes too long.
pub(crate) async fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < LONG_TIMEOUT / 2, "never: {what}");
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

/// Runs a test on each case concurrently, so that their waits overlap.
pub(crate) async fn run_concurrently<T, F>(
    cases: impl IntoIterator<Item = T>,
    test: impl Fn(T) -> F,
) where
    F: Future<Output = ()> + Send + 'static,
{
    cases.into_iter().map(test).collect::<tokio::task::JoinSet<_>>().join_all().await;
}

fn lock(shared: &Mutex<StateAndHooks>) -> MutexGuard<'_, StateAndHooks> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
