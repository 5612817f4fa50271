import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.utils.ByteUtils;
import org.apache.kafka.common.utils.Utils;

/**
 * Creates and fills a benchmark topic: BROKER TOPIC PARTITIONS RECORDS CODEC BATCH_BYTES KIND.
 *
 * <p>KIND is `plain`; `traced`, for a header `trace-id` that pairs of records share; `hot`, for the key `hot` on
 * every other record until the last fifth; `tiny`, for records with no key and a value of one byte; `avro`, for
 * values that order.avsc describes; or `protobuf`, for values that order.proto describes.
 */
public final class Load {
    private static final long FIRST_TIME = 1_767_225_600_000L;
    private static final long INTERVAL_MS = 10;
    private static final int GROUP = 500_000;
    /** None of murmur2, CRC-32 and FNV-1a puts stray_1 here, among 16 partitions or 256. */
    private static final int STRAY_PARTITION = 3;
    private static final List<String> STATUSES = List.of("created", "paid", "packed", "shipped");
    private static final List<String> CITIES = List.of("Porto", "Sapporo", "Mombasa", "Cusco", "Tartu", "Hobart");

    private Load() {}

    public static void main(String[] args) throws InterruptedException, ExecutionException {
        String broker = args[0];
        String topic = args[1];
        int records = Integer.parseInt(args[3]);
        int partitions = Integer.parseInt(args[2]);
        String kind = args[6];
        create(broker, topic, partitions);

        Map<String, Object> settings = Map.of(
                "bootstrap.servers", broker, "compression.type", args[4], "batch.size", args[5], "linger.ms", 1000);
        var random = new SplittableRandom(0);
        try (var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
            var pending = new ArrayList<ProducerRecord<byte[], byte[]>>();
            for (int number = 0; number < records; number++) {
                String key = plantedKey(records - number, records);
                if (key == null && kind.equals("hot") && number % 2 == 1 && number < records / 5 * 4) {
                    key = "hot";
                } else if (key == null) {
                    // An order has about four records, among those of a few thousand others.
                    key = "order_" + (1_000_000 + number / 4 + random.nextInt(5_000));
                }
                byte[] bytes = key.getBytes(UTF_8);
                int partition =
                        key.equals("stray_1") ? STRAY_PARTITION : Utils.toPositive(Utils.murmur2(bytes)) % partitions;
                long time = FIRST_TIME + number * INTERVAL_MS;
                Order order = Order.random(key, random);
                byte[] value = switch (kind) {
                    case "avro" -> order.avro();
                    case "protobuf" -> order.protobuf();
                    default -> order.json();
                };
                var next = new ProducerRecord<>(topic, partition, time, bytes, value);
                if (kind.equals("tiny")) {
                    next = new ProducerRecord<>(topic, partition, time, null, new byte[] {'x'});
                } else if (kind.equals("traced")) {
                    String trace = Long.toHexString(new SplittableRandom(number / 2).nextLong());
                    next.headers().add("trace-id", trace.getBytes(UTF_8));
                }
                pending.add(next);

                if (pending.size() == GROUP || number == records - 1) {
                    // One full batch takes the half-full ones of other partitions along with it. Sent a
                    // partition at a time, batches are full however fast the machine is. One-record
                    // batches are left in turn, since a request holds only one for each partition.
                    if (Integer.parseInt(args[5]) > 1) {
                        pending.sort(Comparator.comparing(ProducerRecord::partition));
                    }
                    pending.forEach(record -> producer.send(record, Load::check));
                    pending.clear();
                }
            }
        }
    }

    /** Returns once every partition has a leader, since a producer that starts sooner can stall. */
    private static void create(String broker, String topic, int partitions)
            throws InterruptedException, ExecutionException {
        try (Admin admin = Admin.create(Map.of("bootstrap.servers", broker))) {
            admin.createTopics(List.of(new NewTopic(topic, partitions, (short) 1))).all().get();
            var ends = new HashMap<TopicPartition, OffsetSpec>();
            for (int partition = 0; partition < partitions; partition++) {
                ends.put(new TopicPartition(topic, partition), OffsetSpec.latest());
            }
            for (int attempt = 1; ; attempt++) {
                try {
                    admin.listOffsets(ends).all().get();
                    return;
                } catch (ExecutionException error) {
                    if (attempt == 100 || !(error.getCause() instanceof RetriableException)) {
                        throw error;
                    }
                    Thread.sleep(200);
                }
            }
        }
    }

    /** The keys that are written once, each named for its distance from the end in percent. */
    private static String plantedKey(int fromEnd, int records) {
        if (fromEnd == records / 2) return "age_50";
        if (fromEnd == records / 10) return "age_10";
        if (fromEnd == records / 100) return "age_1";
        if (fromEnd == records / 100 - 1) return "stray_1";
        if (fromEnd == records / 10_000) return "age_0.01";
        return null;
    }

    private record Order(
            String id, String status, int customer, int cents, String city, String sku, int count, String trace) {
        static Order random(String id, SplittableRandom random) {
            return new Order(
                    id,
                    STATUSES.get(random.nextInt(STATUSES.size())),
                    random.nextInt(1_000_000),
                    random.nextInt(100_000),
                    CITIES.get(random.nextInt(CITIES.size())),
                    "SKU-" + random.nextInt(50_000),
                    random.nextInt(1, 6),
                    Long.toHexString(random.nextLong()) + Long.toHexString(random.nextLong()));
        }

        byte[] json() {
            String text = "{\"order_id\":\"" + id + "\",\"status\":\"" + status + "\",\"customer\":" + customer
                    + ",\"total_cents\":" + cents + ",\"currency\":\"EUR\",\"city\":\"" + city
                    + "\",\"lines\":[{\"sku\":\"" + sku + "\",\"count\":" + count
                    + "}],\"trace\":\"" + trace + "\"}";
            return text.getBytes(UTF_8);
        }

        /** Avro's numbers are Kafka's varints. An enum is its index, and an array a count, its items and 0. */
        byte[] avro() {
            ByteBuffer out = ByteBuffer.allocate(256);
            for (Object part : List.of(
                    id, STATUSES.indexOf(status), customer, cents, "EUR", city, 1, sku, count, 0, trace)) {
                if (part instanceof String text) {
                    ByteUtils.writeVarint(text.length(), out);
                    out.put(text.getBytes(UTF_8));
                } else {
                    ByteUtils.writeVarint((Integer) part, out);
                }
            }
            return Arrays.copyOf(out.array(), out.position());
        }

        byte[] protobuf() {
            return message(id, STATUSES.indexOf(status), customer, cents, "EUR", city, message(sku, count), trace);
        }

        /** A Protobuf message whose fields are numbered from 1. Each is an int, a string or a message. */
        private static byte[] message(Object... fields) {
            ByteBuffer out = ByteBuffer.allocate(256);
            for (int number = 1; number <= fields.length; number++) {
                Object field = fields[number - 1];
                if (field instanceof Integer value) {
                    ByteUtils.writeUnsignedVarint(number << 3, out);
                    ByteUtils.writeUnsignedVarint(value, out);
                } else {
                    byte[] bytes = field instanceof String text ? text.getBytes(UTF_8) : (byte[]) field;
                    ByteUtils.writeUnsignedVarint(number << 3 | 2, out);
                    ByteUtils.writeUnsignedVarint(bytes.length, out);
                    out.put(bytes);
                }
            }
            return Arrays.copyOf(out.array(), out.position());
        }
    }

    private static void check(RecordMetadata written, Exception error) {
        if (error != null) {
            System.err.println("a record was not written: " + error);
            Runtime.getRuntime().halt(1);
        }
    }
}
