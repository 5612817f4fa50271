import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.serialization.StringSerializer;

/** Writes the demo topic, the same on every run, to the broker named by the one argument. */
public final class Demo {
    private static final String TOPIC = "orders";
    private static final int PARTITIONS = 4;
    private static final long OPENING_TIME = Instant.parse("2026-03-01T14:00:00Z").toEpochMilli();
    private static final List<String> STATUSES = List.of("created", "paid", "packed", "shipped");
    private static final List<String> CUSTOMERS = List.of("amara", "bj\u00f6rn", "chen", "dalia", "emeka", "farah", "goro");
    private static final List<String> SHOPS = List.of("web", "web", "app");

    private Demo() {}

    public static void main(String[] args) throws Exception {
        createTopic(args[0]);
        Map<String, Object> settings = Map.of("bootstrap.servers", args[0], "linger.ms", 10_000, "batch.size", 1024);
        List<Future<RecordMetadata>> sent = new ArrayList<>();
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            for (var event : events()) sent.add(producer.send(event));
        }
        for (var result : sent) result.get();
    }

    private static void createTopic(String broker) throws Exception {
        try (Admin admin = Admin.create(Map.<String, Object>of("bootstrap.servers", broker))) {
            admin.createTopics(List.of(new NewTopic(TOPIC, PARTITIONS, (short) 1))).all().get();
            // A producer that starts before the leaders are up can stall for minutes.
            var ends = IntStream.range(0, PARTITIONS).boxed()
                .collect(Collectors.toMap(p -> new TopicPartition(TOPIC, p), p -> OffsetSpec.latest()));
            for (int attempt = 0; ; attempt++) {
                try {
                    admin.listOffsets(ends).all().get();
                    return;
                } catch (ExecutionException e) {
                    if (attempt == 300 || !(e.getCause() instanceof RetriableException)) throw e;
                    Thread.sleep(100);
                }
            }
        }
    }

    /** A hundred orders move through their statuses. Every 14th is deleted, and the last ten are under way. */
    private static List<ProducerRecord<String, String>> events() {
        Random random = new Random(86);
        List<ProducerRecord<String, String>> events = new ArrayList<>();
        for (int n = 1; n <= 100; n++) {
            String key = "order_" + (10_000 + n);
            String customer = CUSTOMERS.get(random.nextInt(CUSTOMERS.size()));
            String shop = SHOPS.get(random.nextInt(SHOPS.size()));
            double total = (500 + random.nextInt(20_000)) / 100.0;
            boolean deleted = n % 14 == 0;
            int steps = deleted || n > 90 ? 2 : STATUSES.size();
            long time = OPENING_TIME + n * 30_000L;
            for (int step = 0; step < steps; step++) {
                time += random.nextInt(90_000);
                String value = deleted && step == 1 ? null : String.format(Locale.ROOT,
                    "{\"status\":\"%s\",\"customer\":\"%s\",\"total\":%.2f}", STATUSES.get(step), customer, total);
                var event = new ProducerRecord<>(TOPIC, null, time, key, value);
                event.headers().add("source", (step < 2 ? shop : "warehouse").getBytes(UTF_8));
                event.headers().add("version", Integer.toString(step + 1).getBytes(UTF_8));
                events.add(event);
            }
        }
        events.sort(Comparator.comparing(ProducerRecord::timestamp));
        return events;
    }
}
