import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** Real consumer groups, and what Apache's admin client says of them. It is driven as Apache.java is. */
public final class Consumers {
    private static final ObjectMapper JSON = new ObjectMapper();

    /** Where a group stands in one partition. */
    public record Position(String topic, int partition, Long committed, String member) {}

    public record Described(String state, int coordinator, int members, List<Position> positions) {}

    private final String brokers;
    private final Admin admin;

    private Consumers(String brokers) {
        this.brokers = brokers;
        admin = Admin.create(Map.of("bootstrap.servers", brokers, "retry.backoff.ms", 20));
    }

    public static void main(String[] args) throws IOException {
        Consumers consumers = new Consumers(args[0]);
        var requests = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line; (line = requests.readLine()) != null; ) {
            Map<String, Object> reply = new HashMap<>();
            try {
                reply.put("ok", consumers.answer(JSON.readTree(line)));
            } catch (Exception e) {
                reply.put("error", e.toString());
            }
            System.out.println(JSON.writeValueAsString(reply));
        }
        Runtime.getRuntime().halt(0);
    }

    private Object answer(JsonNode request) throws Exception {
        String group = request.path("group").asText();
        String topic = request.path("topic").asText();
        return switch (request.path("op").asText()) {
            case "consume" -> consume(group, topic, request.path("protocol").asText());
            case "commit" -> commit(JSON.treeToValue(request.get("groups"), String[].class), topic,
                JSON.treeToValue(request.get("offsets"), Long[].class));
            case "describe" -> describe(group);
            default -> throw new IllegalArgumentException("unknown op");
        };
    }

    /** Starts a consumer that commits after each record, and never gets past a value that is not a JSON object. */
    private Void consume(String group, String topic, String protocol) {
        Map<String, Object> settings = Map.of("bootstrap.servers", brokers, "group.id", group, "client.id", group,
            "group.protocol", protocol, "enable.auto.commit", false, "auto.offset.reset", "earliest",
            "isolation.level", "read_committed", "enable.metrics.push", false);
        var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
        consumer.subscribe(List.of(topic));
        new Thread(() -> {
            while (true) poll(consumer);
        }).start();
        return null;
    }

    private static void poll(KafkaConsumer<byte[], byte[]> consumer) {
        var records = consumer.poll(Duration.ofMillis(500));
        for (var partition : records.partitions()) {
            for (var record : records.records(partition)) {
                if (record.value()[0] != '{') {
                    consumer.pause(List.of(partition));
                    break;
                }
                try {
                    consumer.commitSync(Map.of(partition, new OffsetAndMetadata(record.offset() + 1)));
                } catch (KafkaException duringRebalance) {
                    consumer.seek(partition, record.offset());
                    break;
                }
            }
        }
    }

    /** An offset for each partition, of which null is no commit. */
    private Void commit(String[] groups, String topic, Long[] offsets) throws Exception {
        Map<TopicPartition, OffsetAndMetadata> commits = new HashMap<>();
        for (int partition = 0; partition < offsets.length; partition++) {
            if (offsets[partition] == null) continue;
            commits.put(new TopicPartition(topic, partition), new OffsetAndMetadata(offsets[partition]));
        }
        List<KafkaFuture<Void>> results = new ArrayList<>();
        for (String group : groups) results.add(admin.alterConsumerGroupOffsets(group, commits).all());
        for (var result : results) result.get();
        return null;
    }

    private Described describe(String group) throws Exception {
        var description = admin.describeConsumerGroups(List.of(group)).all().get().get(group);
        var commits = admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get();
        Map<TopicPartition, String> owners = new HashMap<>();
        commits.keySet().forEach(partition -> owners.put(partition, null));
        for (var member : description.members()) {
            member.assignment().topicPartitions().forEach(partition -> owners.put(partition, member.consumerId()));
        }
        List<Position> positions = new ArrayList<>();
        owners.forEach((partition, owner) -> positions.add(new Position(partition.topic(), partition.partition(),
            commits.containsKey(partition) ? commits.get(partition).offset() : null, owner)));
        positions.sort((a, b) -> a.partition - b.partition);
        return new Described(description.groupState().toString(), description.coordinator().id(),
            description.members().size(), positions);
    }
}
