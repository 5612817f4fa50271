import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeoutException;
import java.util.function.Function;
import java.util.function.ToIntFunction;
import java.util.jar.JarFile;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.ConsumerGroupMetadata;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.Assignment;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.Subscription;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.SubscriptionPattern;
import org.apache.kafka.clients.consumer.internals.ConsumerProtocol;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.MessageFormatter;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.message.ConsumerProtocolAssignmentJsonConverter;
import org.apache.kafka.common.message.ConsumerProtocolSubscriptionJsonConverter;
import org.apache.kafka.common.protocol.ApiMessage;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.coordinator.group.GroupCoordinatorRecordSerde;
import org.apache.kafka.coordinator.group.generated.CoordinatorRecordJsonConverters;
import org.apache.kafka.coordinator.group.generated.CoordinatorRecordType;
import org.apache.kafka.coordinator.transaction.TransactionState;
import org.apache.kafka.tools.consumer.CoordinatorRecordMessageFormatter;
import org.apache.kafka.tools.consumer.GroupMetadataMessageFormatter;
import org.apache.kafka.tools.consumer.OffsetsMessageFormatter;
import org.apache.kafka.tools.consumer.ShareGroupMessageFormatter;
import org.apache.kafka.tools.consumer.TransactionLogMessageFormatter;

/**
 * What Apache's code makes of the records of __consumer_offsets and __transaction_state, a line of JSON for each.
 *
 * <pre>
 * traffic BROKERS TOPIC KIND...   runs groups of these kinds and transactions, and formats what the broker wrote
 * samples CLASSPATH               makes records of every type and version that a release's jars define
 * </pre>
 */
public final class Internal {
    private static final ObjectMapper JSON = new ObjectMapper().enable(JsonParser.Feature.ALLOW_COMMENTS);
    private static final JsonNodeFactory NODES = JsonNodeFactory.instance;

    private Internal() {}

    public static void main(String[] args) throws Exception {
        System.setOut(new PrintStream(System.out, true, UTF_8));
        if (args[0].equals("samples")) {
            new Samples(Path.of(args[1]).getParent()).print();
        } else {
            new Traffic(args[1], args[2]).run(List.of(args).subList(3, args.length));
        }
        // Closing the clients would only add records.
        Runtime.getRuntime().halt(0);
    }

    /** Apache's JSON for a record, with the few changes that docs/decoding.md lists. */
    private static ObjectNode shown(String typeName, JsonNode key, JsonNode value) throws IOException {
        String type = typeName.toLowerCase(Locale.ROOT).replace("legacy_", "");
        ObjectNode shownKey = NODES.objectNode().put("type", type);
        key.properties().forEach(e -> shownKey.set(e.getKey().replace("groupId", "group"), e.getValue()));
        if (value instanceof ObjectNode fields) {
            name(fields, "transactionStatus", TransactionState.values(), TransactionState::id, TransactionState::stateName);
            if (type.startsWith("streams")) {
                name(fields, "state", org.apache.kafka.coordinator.group.streams.MemberState.values(), s -> s.value(), Enum::name);
            } else {
                name(fields, "state", org.apache.kafka.coordinator.group.modern.MemberState.values(), s -> s.value(), Enum::name);
            }
            if (fields.path("protocolType").asText().equals(ConsumerProtocol.PROTOCOL_TYPE)) {
                for (JsonNode member : fields.get("members")) openConsumer((ObjectNode) member);
            }
        }
        ObjectNode record = NODES.objectNode();
        record.set("key", shownKey);
        return record.set("value", value);
    }

    private static <T> void name(ObjectNode fields, String field, T[] all,
        ToIntFunction<T> number, Function<T, String> name) {
        for (T one : all) {
            if (fields.path(field).asInt(-1) == number.applyAsInt(one)) fields.put(field, name.apply(one));
        }
    }

    private static void openConsumer(ObjectNode member) throws IOException {
        ByteBuffer bytes = ByteBuffer.wrap(member.get("subscription").binaryValue());
        member.set("subscription", ConsumerProtocolSubscriptionJsonConverter.write(
            ConsumerProtocol.deserializeConsumerProtocolSubscription(bytes), bytes.getShort(0)));
        bytes = ByteBuffer.wrap(member.get("assignment").binaryValue());
        if (!bytes.hasRemaining()) return;
        member.set("assignment", ConsumerProtocolAssignmentJsonConverter.write(
            ConsumerProtocol.deserializeConsumerProtocolAssignment(bytes), bytes.getShort(0)));
    }

    /** Real clients on a topic of two partitions, and Apache's formatters on what they leave behind. */
    private record Traffic(String brokers, String topic) {
        void run(List<String> kinds) throws Exception {
            var producer = new KafkaProducer<byte[], byte[]>(settings("transactional.id", "payments"));
            producer.initTransactions();

            var billing = consumer("group.id", "billing", "group.protocol", "classic", "client.rack", "west");
            billing.subscribe(List.of(topic));
            join(billing);
            for (int offset : List.of(10, 20)) billing.commitSync(commit(offset));
            for (int offset : List.of(30, 40)) {
                producer.beginTransaction();
                producer.send(new ProducerRecord<>(topic, new byte[1])).get();
                producer.sendOffsetsToTransaction(commit(offset), outsider("billing"));
                if (offset == 30) producer.commitTransaction();
                else producer.abortTransaction();
            }

            try (var retired = consumer("group.id", "retired"); var admin = Admin.create(settings())) {
                retired.commitSync(commit(5));
                admin.deleteConsumerGroups(List.of("retired")).all().get();
            }
            if (kinds.contains("consumer")) {
                try (var shipping = consumer("group.id", "shipping", "group.protocol", "consumer")) {
                    shipping.subscribe(new SubscriptionPattern(topic));
                    join(shipping);
                    shipping.commitSync(commit(7));
                }
            }
            if (kinds.contains("share")) {
                var queue = new KafkaShareConsumer<byte[], byte[]>(settings("group.id", "queue"));
                var feed = new KafkaProducer<byte[], byte[]>(settings());
                queue.subscribe(List.of(topic));
                await(() -> feed.send(new ProducerRecord<>(topic, new byte[1])).get() != null
                    && !queue.poll(Duration.ofMillis(50)).isEmpty());
            }
            // This waits for the markers of the last transaction.
            new KafkaProducer<byte[], byte[]>(settings("transactional.id", "payments")).initTransactions();

            print("__transaction_state", new TransactionLogMessageFormatter());
            print("__consumer_offsets", new OffsetsMessageFormatter(), new GroupMetadataMessageFormatter(),
                new ShareGroupMessageFormatter(), new AnyGroupFormatter());
        }

        /** The first formatter that prints a record speaks for it. */
        private void print(String internal, MessageFormatter... formatters) throws Exception {
            var partition = new TopicPartition(internal, 0);
            var reader = consumer("isolation.level", "read_committed");
            reader.assign(List.of(partition));
            reader.seek(partition, 0);
            long end = reader.endOffsets(List.of(partition)).get(partition);
            List<ConsumerRecord<byte[], byte[]>> records = new ArrayList<>();
            await(() -> {
                reader.poll(Duration.ofMillis(10)).forEach(records::add);
                return reader.position(partition) >= end;
            });
            for (var record : records) {
                var output = new ByteArrayOutputStream();
                for (var formatter : formatters) {
                    if (output.size() == 0) formatter.writeTo(record, new PrintStream(output, true, UTF_8));
                }
                JsonNode printed = JSON.readTree(output.toByteArray());
                String type = internal.equals("__transaction_state") ? "transaction_log"
                    : CoordinatorRecordType.fromId(printed.at("/key/type").shortValue()).name();
                System.out.println(shown(type, printed.at("/key/data"), printed.get("value").get("data"))
                    .put("topic", internal).put("offset", record.offset()));
            }
        }

        /** Brokers before 2.5 cannot check a member's generation in a transaction. */
        @SuppressWarnings("removal")
        private static ConsumerGroupMetadata outsider(String group) {
            return new ConsumerGroupMetadata(group);
        }

        private Map<TopicPartition, OffsetAndMetadata> commit(long offset) {
            return Map.of(new TopicPartition(topic, 1), new OffsetAndMetadata(offset, "café"));
        }

        private KafkaConsumer<byte[], byte[]> consumer(String... pairs) {
            return new KafkaConsumer<>(settings(pairs));
        }

        private Map<String, Object> settings(String... pairs) {
            Map<String, Object> settings = new HashMap<>(Map.of("bootstrap.servers", brokers, "retry.backoff.ms", 20,
                "key.serializer", ByteArraySerializer.class, "value.serializer", ByteArraySerializer.class,
                "key.deserializer", ByteArrayDeserializer.class, "value.deserializer", ByteArrayDeserializer.class,
                "fetch.max.wait.ms", 10, "enable.metrics.push", false));
            for (int at = 0; at < pairs.length; at += 2) settings.put(pairs[at], pairs[at + 1]);
            // A share consumer refuses the setting.
            if (!settings.containsValue("queue")) settings.put("enable.auto.commit", false);
            return settings;
        }

        private static void join(KafkaConsumer<byte[], byte[]> consumer) throws Exception {
            await(() -> consumer.poll(Duration.ofMillis(10)) != null && !consumer.assignment().isEmpty());
        }

        private static void await(Callable<Boolean> condition) throws Exception {
            long deadline = System.nanoTime() + Duration.ofMinutes(2).toNanos();
            while (!condition.call()) {
                if (System.nanoTime() > deadline) throw new TimeoutException();
            }
        }
    }

    /** Apache's formatters leave out consumer groups and streams groups. */
    private static final class AnyGroupFormatter extends CoordinatorRecordMessageFormatter {
        AnyGroupFormatter() {
            super(new GroupCoordinatorRecordSerde());
        }

        @Override
        protected boolean isRecordTypeAllowed(short type) {
            return true;
        }

        @Override
        protected JsonNode keyAsJson(ApiMessage key) {
            return CoordinatorRecordJsonConverters.writeRecordKeyAsJson(key);
        }

        @Override
        protected JsonNode valueAsJson(ApiMessage value, short version) {
            return CoordinatorRecordJsonConverters.writeRecordValueAsJson(value, version);
        }
    }

    /** Fills in each message that a release's coordinators define, and has that release's classes write it. */
    private static final class Samples {
        /** A round for each of these, which are the values of its one-byte fields. */
        private static final int[] ROUNDS = {0, 1, 2, 3, 4, 5, 6, 7, 8, 127};
        /** This round has no tagged field, and all else in it is null or empty. Round 0 has everything. */
        private static final int BARE = 1;

        private record Message(JsonNode definition, String className) {}

        private final List<Path> jars;
        private final ClassLoader release;
        private final Random random = new Random(1);
        private int round;

        Samples(Path folder) throws IOException {
            try (Stream<Path> files = Files.list(folder)) {
                jars = files.sorted().toList();
            }
            List<URL> urls = new ArrayList<>();
            for (Path jar : jars) urls.add(jar.toUri().toURL());
            ClassLoader allButKafka = new ClassLoader(Internal.class.getClassLoader()) {
                @Override
                protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
                    if (name.startsWith("org.apache.kafka.")) throw new ClassNotFoundException(name);
                    return super.loadClass(name, resolve);
                }
            };
            release = new URLClassLoader(urls.toArray(URL[]::new), allButKafka);
        }

        void print() throws Exception {
            for (String coordinator : List.of("group", "transaction")) {
                String name = "kafka-" + coordinator + "-coordinator-[0-9].*";
                Path path = jars.stream().filter(it -> it.getFileName().toString().matches(name)).findAny().orElseThrow();
                try (var jar = new JarFile(path.toFile())) {
                    for (String file : jar.stream().map(it -> it.getName()).filter(it -> it.endsWith("Key.json")).toList()) {
                        print(load(jar, coordinator, file), load(jar, coordinator, file.replace("Key.json", "Value.json")));
                    }
                }
            }
        }

        private static Message load(JarFile jar, String coordinator, String file) throws IOException {
            JsonNode definition = JSON.readTree(jar.getInputStream(jar.getEntry(file)));
            return new Message(definition,
                "org.apache.kafka.coordinator." + coordinator + ".generated." + definition.get("name").asText());
        }

        private void print(Message key, Message value) throws Exception {
            String type = key.definition.get("name").asText().replaceAll("Key$", "").replaceAll("(?<=.)([A-Z])", "_$1");
            for (int keyVersion : versions(key.definition.get("validVersions"))) {
                for (int version : versions(value.definition.get("validVersions"))) {
                    for (int next : ROUNDS) {
                        round = next;
                        // In Kafka 4.0 a key's version is its type.
                        var keys = write(key, keyVersion, key.definition.path("apiKey").asInt(keyVersion));
                        var values = write(value, version, version);
                        System.out.println(shown(type, keys.getKey(), values.getKey()).put("is_full", round == 0)
                            .put("stored_key", keys.getValue()).put("stored_value", values.getValue()));
                    }
                }
            }
        }

        /** A message's JSON, and its bytes after a prefix. */
        private Map.Entry<JsonNode, byte[]> write(Message message, int version, int prefix) throws Exception {
            Class<?> converter = release.loadClass(message.className + "JsonConverter");
            JsonNode draft = struct(message.definition, message.definition, version);
            Object made = converter.getMethod("read", JsonNode.class, short.class).invoke(null, draft, (short) version);
            Object json = converter.getMethod("write", made.getClass(), short.class).invoke(null, made, (short) version);
            String protocol = "org.apache.kafka.common.protocol.";
            byte[] bytes = (byte[]) release.loadClass(protocol + "MessageUtil")
                .getMethod("toVersionPrefixedBytes", short.class, release.loadClass(protocol + "Message"))
                .invoke(null, (short) version, made);
            return Map.entry((JsonNode) json, ByteBuffer.wrap(bytes).putShort((short) prefix).array());
        }

        private ObjectNode struct(JsonNode struct, JsonNode message, int version) {
            ObjectNode object = NODES.objectNode();
            for (JsonNode field : struct.get("fields")) {
                if (field.has("versions") && !versions(field.get("versions")).contains(version)) continue;
                if (field.has("tag") && (isSparse() || !versions(field.get("taggedVersions")).contains(version))) continue;
                String name = field.get("name").asText();
                boolean isNull = field.has("nullableVersions") && isSparse();
                object.set(Character.toLowerCase(name.charAt(0)) + name.substring(1),
                    isNull ? NODES.nullNode() : any(field.get("type").asText(), field, message, version));
            }
            return object;
        }

        private JsonNode any(String type, JsonNode field, JsonNode message, int version) {
            if (type.startsWith("[]")) {
                ArrayNode array = NODES.arrayNode();
                for (int left = isSparse() ? 0 : 2; left > 0; left--) array.add(any(type.substring(2), field, message, version));
                return array;
            }
            var partitions = List.of(new TopicPartition("orders", random.nextInt(9)));
            switch (field.get("name").asText()) {
                case "protocolType":
                    return NODES.textNode(round < 6 ? ConsumerProtocol.PROTOCOL_TYPE : "connect");
                case "subscription":
                    var subscription = new Subscription(List.of("orders"), ByteBuffer.wrap(new byte[3]), partitions);
                    return NODES.binaryNode(Utils.toArray(ConsumerProtocol.serializeSubscription(subscription, (short) (round % 4))));
                case "assignment":
                    var assignment = ConsumerProtocol.serializeAssignment(new Assignment(partitions), (short) (round % 4));
                    return NODES.binaryNode(isSparse() ? new byte[0] : Utils.toArray(assignment));
                default:
            }
            return switch (type) {
                case "int8" -> NODES.numberNode(round);
                case "int16" -> NODES.numberNode((short) random.nextInt());
                case "uint16" -> NODES.numberNode(random.nextInt(1 << 16));
                case "int32" -> NODES.numberNode(random.nextInt());
                case "int64" -> NODES.numberNode(random.nextLong());
                case "uuid" -> NODES.textNode(new Uuid(random.nextLong(), random.nextLong()).toString());
                // In round 2, a length takes two bytes.
                case "string" -> NODES.textNode(isSparse() ? "" : ("é\"" + random.nextInt(1000)).repeat(round == 2 ? 40 : 1));
                case "bytes" -> NODES.binaryNode(Arrays.copyOf(new byte[] {-1, -2}, random.nextInt(5)));
                default -> struct(field.has("fields") ? field : common(message, type), message, version);
            };
        }

        private boolean isSparse() {
            return round == BARE || (round > 2 && random.nextInt(4) == 0);
        }

        private static JsonNode common(JsonNode message, String type) {
            for (JsonNode struct : message.path("commonStructs")) {
                if (struct.get("name").asText().equals(type)) return struct;
            }
            throw new IllegalArgumentException("a field of the type " + type);
        }

        /** "1", "0-4" or "3+". */
        private static List<Integer> versions(JsonNode range) {
            String[] ends = range.asText().replace("+", "-99").split("-");
            return IntStream.rangeClosed(Integer.parseInt(ends[0]), Integer.parseInt(ends[ends.length - 1])).boxed().toList();
        }
    }
}
