import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.GroupListing;
import org.apache.kafka.clients.admin.NewPartitionReassignment;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetOutOfRangeException;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.ElectionType;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.errors.TopicExistsException;
import org.apache.kafka.common.quota.ClientQuotaAlteration;
import org.apache.kafka.common.quota.ClientQuotaEntity;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.common.record.internal.DefaultRecordBatch;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.common.record.internal.RecordBatch;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.utils.Exit;

/**
 * Apache's own clients and tools, driven over a pipe, so that a whole test run needs one JVM.
 *
 * <p>The one argument is the bootstrap list. Each line of input is a JSON object whose "op" names a case
 * in {@link #answer}; each line of output is {"ok": result} or {"error": text}. Bytes are base64.
 */
public final class Apache {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final Duration PATIENCE = Duration.ofMinutes(2);

    public record Header(String key, byte[] value) {}

    public record Outgoing(Integer partition, Long timestamp, byte[] key, byte[] value, List<Header> headers) {}

    public record Stored(long offset, long timestamp, String type, byte[] key, byte[] value, List<Header> headers) {}

    public record Partition(long start, long end, List<Stored> records) {}

    /** A batch that spans the offsets first to last, and holds a record at each of the given ones. */
    public record Span(long first, long last, long[] offsets) {}

    private record Writer(KafkaProducer<byte[], byte[]> producer, boolean transactional, Set<TopicPartition> open) {}

    private final String brokers;
    private final Admin admin;
    private final List<Writer> writers = new ArrayList<>();

    private Apache(String brokers) {
        this.brokers = brokers;
        admin = Admin.create(settings());
    }

    public static void main(String[] args) throws IOException {
        PrintStream replies = System.out;
        Apache apache = new Apache(args[0]);
        var requests = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line; (line = requests.readLine()) != null; ) {
            Map<String, Object> reply = new HashMap<>();
            try {
                reply.put("ok", apache.answer(JSON.readTree(line)));
            } catch (Exception e) {
                e.printStackTrace();
                reply.put("error", e.toString());
            }
            replies.writeBytes(JSON.writeValueAsBytes(reply));
            replies.println();
        }
        // Closing a producer would abort its open transaction.
        Runtime.getRuntime().halt(0);
    }

    private Object answer(JsonNode request) throws Exception {
        String op = request.path("op").asText();
        String topic = request.path("topic").asText();
        var partition = new TopicPartition(topic, request.path("partition").asInt());
        Map<String, String> settings = new HashMap<>();
        request.path("settings").properties().forEach(e -> settings.put(e.getKey(), e.getValue().asText()));
        return switch (op) {
            case "create" -> create(topic, request.path("partitions").asInt(), settings);
            case "grow" -> grow(topic, request.path("partitions").asInt());
            case "configure" -> configure(topic, settings);
            case "delete" -> delete(topic);
            case "trim" -> admin.deleteRecords(
                Map.of(partition, RecordsToDelete.beforeOffset(request.path("offset").asLong()))).all().get();
            case "leader" -> leader(partition);
            case "move" -> move(partition, List.of(JSON.treeToValue(request.get("replicas"), Integer[].class)));
            case "elect" -> elect(partition, request.path("broker").asInt());
            case "quota" -> quota(request.path("client").asText(), request.path("rate").asDouble());
            case "topics" -> admin.listTopics().names().get();
            case "groups" -> admin.listGroups().all().get().stream().map(GroupListing::groupId).toList();
            case "producer" -> producer(settings);
            case "send" -> send(writer(request), topic, JSON.treeToValue(request.get("records"), Outgoing[].class));
            case "commit", "abort" -> endTransaction(writer(request), op.equals("commit"));
            case "read" -> read(topic, request.path("isolation").asText());
            case "segment" -> segment(
                Path.of(request.path("path").asText()), JSON.treeToValue(request.get("batches"), Span[].class));
            case "tool" -> tool(request.path("class").asText(), JSON.treeToValue(request.get("args"), String[].class));
            default -> throw new IllegalArgumentException("unknown op " + op);
        };
    }

    private Void create(String topic, int partitions, Map<String, String> settings) throws Exception {
        int replicas = Math.min(2, admin.describeCluster().nodes().get().size());
        var request = List.of(new NewTopic(topic, partitions, (short) replicas).configs(settings));
        await(() -> {
            try {
                return admin.createTopics(request).all().get() == null;
            } catch (ExecutionException e) {
                // Under ZooKeeper, a deleted topic's name stays taken for a moment.
                if (e.getCause() instanceof TopicExistsException) return false;
                throw e;
            }
        });
        return awaitLeaders(topic, partitions);
    }

    private Void grow(String topic, int partitions) throws Exception {
        admin.createPartitions(Map.of(topic, NewPartitions.increaseTo(partitions))).all().get();
        return awaitLeaders(topic, partitions);
    }

    /** An idempotent producer that starts before the leaders are up can stall for minutes. */
    private Void awaitLeaders(String topic, int count) throws Exception {
        var partitions = IntStream.range(0, count).mapToObj(p -> new TopicPartition(topic, p)).toList();
        return await(() -> ends(partitions).size() == count);
    }

    private Void configure(String topic, Map<String, String> settings) throws Exception {
        Collection<AlterConfigOp> changes = settings.entrySet().stream()
            .map(e -> new AlterConfigOp(new ConfigEntry(e.getKey(), e.getValue()), AlterConfigOp.OpType.SET))
            .toList();
        return admin.incrementalAlterConfigs(Map.of(new ConfigResource(ConfigResource.Type.TOPIC, topic), changes))
            .all().get();
    }

    private Void delete(String topic) throws Exception {
        admin.deleteTopics(List.of(topic)).all().get();
        return await(() -> !admin.listTopics().names().get().contains(topic));
    }

    private int leader(TopicPartition partition) throws Exception {
        Callable<TopicDescription> topic =
            () -> admin.describeTopics(List.of(partition.topic())).allTopicNames().get().get(partition.topic());
        // A broker that has just started knows no topic until the controller tells it.
        await(() -> topic.call() != null);
        var leader = topic.call().partitions().get(partition.partition()).leader();
        return leader == null ? -1 : leader.id();
    }

    private Void move(TopicPartition partition, List<Integer> replicas) throws Exception {
        admin.alterPartitionReassignments(Map.of(partition, Optional.of(new NewPartitionReassignment(replicas))))
            .all().get();
        return await(() -> admin.listPartitionReassignments().reassignments().get().isEmpty()
            && replicas.contains(leader(partition)));
    }

    /** The broker must be the first of the partition's replicas. It is elected once it is in sync. */
    private Void elect(TopicPartition partition, int broker) throws Exception {
        return await(() -> {
            admin.electLeaders(ElectionType.PREFERRED, Set.of(partition)).partitions().get();
            return leader(partition) == broker && ends(List.of(partition)).size() == 1;
        });
    }

    private Void quota(String client, double bytesPerSecond) throws Exception {
        var entity = new ClientQuotaEntity(Map.of(ClientQuotaEntity.CLIENT_ID, client));
        var limit = new ClientQuotaAlteration.Op("consumer_byte_rate", bytesPerSecond);
        return admin.alterClientQuotas(List.of(new ClientQuotaAlteration(entity, List.of(limit)))).all().get();
    }

    /** Nothing leaves until a send flushes, so each send makes one batch in each partition, if it fits. */
    private int producer(Map<String, String> overrides) {
        Map<String, Object> settings = settings();
        settings.putAll(Map.of("linger.ms", 60_000, "batch.size", 256 << 10, "max.request.size", 32 << 20,
            "buffer.memory", 128 << 20, "transaction.timeout.ms", 2_000_000_000));
        settings.putAll(overrides);
        var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
        boolean transactional = settings.containsKey("transactional.id");
        if (transactional) producer.initTransactions();
        writers.add(new Writer(producer, transactional, new HashSet<>()));
        return writers.size() - 1;
    }

    private Writer writer(JsonNode request) {
        return writers.get(request.get("producer").asInt());
    }

    /** A transactional producer begins a transaction when it has none. */
    private Void send(Writer writer, String topic, Outgoing[] records) throws Exception {
        if (writer.transactional && writer.open.isEmpty() && records.length > 0) writer.producer.beginTransaction();
        List<Future<RecordMetadata>> sent = new ArrayList<>();
        for (Outgoing outgoing : records) {
            var record = new ProducerRecord<>(topic, outgoing.partition, outgoing.timestamp, outgoing.key, outgoing.value);
            for (Header header : outgoing.headers) record.headers().add(header.key, header.value);
            sent.add(writer.producer.send(record));
        }
        writer.producer.flush();
        for (var result : sent) writer.open.add(new TopicPartition(topic, result.get().partition()));
        return null;
    }

    /** The broker answers before it writes the markers; waiting for them keeps offsets the same on every run. */
    private Void endTransaction(Writer writer, boolean commit) throws Exception {
        if (writer.open.isEmpty()) return null;
        var before = ends(writer.open);
        if (commit) writer.producer.commitTransaction();
        else writer.producer.abortTransaction();
        writer.open.clear();
        return await(() -> ends(before.keySet()).entrySet().stream().allMatch(e -> e.getValue() > before.get(e.getKey())));
    }

    private Map<TopicPartition, Long> ends(Collection<TopicPartition> partitions) throws Exception {
        var latest = partitions.stream().collect(Collectors.toMap(p -> p, p -> OffsetSpec.latest()));
        return admin.listOffsets(latest).all().get().entrySet().stream()
            .collect(Collectors.toMap(Map.Entry::getKey, e -> e.getValue().offset()));
    }

    /** Everything that a consumer reads from the topic, by partition. */
    private List<Partition> read(String topic, String isolation) throws Exception {
        Map<String, Object> settings = settings();
        settings.putAll(Map.of("isolation.level", isolation, "auto.offset.reset", "none", "fetch.max.wait.ms", 10,
            "allow.auto.create.topics", false, "max.poll.records", 100_000, "enable.metrics.push", false));
        try (var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            var partitions = IntStream.range(0, consumer.partitionsFor(topic).size())
                .mapToObj(p -> new TopicPartition(topic, p)).toList();
            consumer.assign(partitions);
            var starts = consumer.beginningOffsets(partitions);
            var ends = consumer.endOffsets(partitions);
            starts.forEach(consumer::seek);
            var read = partitions.stream().map(p -> new Partition(starts.get(p), ends.get(p), new ArrayList<>())).toList();
            await(() -> {
                for (var record : consumer.poll(Duration.ofMillis(10))) read.get(record.partition()).records.add(stored(record));
                return partitions.stream().allMatch(p -> consumer.position(p) >= ends.get(p));
            });
            return read;
        } catch (OffsetOutOfRangeException e) {
            // Retention has moved the start since it was asked for.
            return read(topic, isolation);
        }
    }

    private static Stored stored(ConsumerRecord<byte[], byte[]> record) {
        var headers = Arrays.stream(record.headers().toArray()).map(h -> new Header(h.key(), h.value())).toList();
        return new Stored(record.offset(), record.timestamp(), record.timestampType().name, record.key(), record.value(), headers);
    }

    /** Writes a segment with gaps that the cleaner would need hours to make. A record's key and time are its offset. */
    private static Void segment(Path path, Span[] batches) throws IOException {
        ByteBuffer buffer = ByteBuffer.allocate(1 << 20);
        for (Span span : batches) {
            if (span.offsets.length == 0) {
                DefaultRecordBatch.writeEmptyHeader(buffer, RecordBatch.MAGIC_VALUE_V2, -1, (short) -1, -1,
                    span.first, span.last, 0, TimestampType.CREATE_TIME, span.last, false, false);
                continue;
            }
            var builder = MemoryRecords.builder(
                ByteBuffer.allocate(1 << 16), Compression.NONE, TimestampType.CREATE_TIME, span.first);
            for (long offset : span.offsets) {
                builder.appendWithOffset(offset, offset, Long.toString(offset).getBytes(UTF_8), "survivor".getBytes(UTF_8));
            }
            builder.overrideLastOffset(span.last);
            buffer.put(builder.build().buffer());
        }
        Files.write(path, Arrays.copyOf(buffer.array(), buffer.position()));
        return null;
    }

    /** What one of Apache's command-line tools prints. */
    private static String tool(String name, String[] args) throws Exception {
        var output = new ByteArrayOutputStream();
        var complaints = new ByteArrayOutputStream();
        PrintStream errors = System.err;
        System.setOut(new PrintStream(output, true, UTF_8));
        System.setErr(new PrintStream(complaints, true, UTF_8));
        Exit.setExitProcedure((status, message) -> {
            if (status != 0) throw new IllegalStateException(name + " failed: " + complaints.toString(UTF_8));
        });
        try {
            Class.forName("org.apache.kafka.tools." + name).getMethod("main", String[].class).invoke(null, (Object) args);
        } finally {
            System.setErr(errors);
        }
        return output.toString(UTF_8);
    }

    private Map<String, Object> settings() {
        return new HashMap<>(Map.of("bootstrap.servers", brokers, "retry.backoff.ms", 5, "retry.backoff.max.ms", 100));
    }

    private static Void await(Callable<Boolean> condition) throws Exception {
        long deadline = System.nanoTime() + PATIENCE.toNanos();
        // Most waits are over at once, and asking often would only prolong the others.
        for (long pause = 2; System.nanoTime() < deadline; pause = Math.min(2 * pause, 100)) {
            try {
                if (condition.call()) return null;
            } catch (ExecutionException e) {
                if (!(e.getCause() instanceof RetriableException)) throw e;
            }
            Thread.sleep(pause);
        }
        throw new TimeoutException("gave up after " + PATIENCE);
    }
}
