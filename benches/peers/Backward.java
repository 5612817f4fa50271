import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * The usual recipe for a key's latest record: in each partition, seek back a fixed step from the
 * end and read forward, until the key turns up. Prints its partition, offset and time.
 *
 * <p>Arguments: BROKER TOPIC KEY STEP.
 */
public final class Backward {
    private final Consumer<byte[], byte[]> consumer;
    private final byte[] key;
    private final int step;

    private Backward(Consumer<byte[], byte[]> consumer, byte[] key, int step) {
        this.consumer = consumer;
        this.key = key;
        this.step = step;
    }

    public static void main(String[] args) {
        int step = Integer.parseInt(args[3]);
        Map<String, Object> settings =
                Map.of("bootstrap.servers", args[0], "fetch.max.wait.ms", 0, "max.poll.records", step);
        var bytes = new ByteArrayDeserializer();
        try (var consumer = new KafkaConsumer<>(settings, bytes, bytes)) {
            var search = new Backward(consumer, args[2].getBytes(UTF_8), step);
            consumer.partitionsFor(args[1]).stream()
                    .flatMap(info -> search.latestIn(new TopicPartition(info.topic(), info.partition())).stream())
                    .max(Comparator.comparingLong(ConsumerRecord::timestamp))
                    .ifPresent(hit -> System.out.println(hit.partition() + " " + hit.offset() + " " + hit.timestamp()));
        }
    }

    private Optional<ConsumerRecord<byte[], byte[]>> latestIn(TopicPartition partition) {
        var only = List.of(partition);
        consumer.assign(only);
        long start = consumer.beginningOffsets(only).get(partition);
        for (long to = consumer.endOffsets(only).get(partition); to > start; to -= step) {
            var hit = latestBetween(partition, Math.max(start, to - step), to);
            if (hit.isPresent()) {
                return hit;
            }
        }
        return Optional.empty();
    }

    private Optional<ConsumerRecord<byte[], byte[]>> latestBetween(TopicPartition partition, long from, long to) {
        ConsumerRecord<byte[], byte[]> hit = null;
        consumer.seek(partition, from);
        while (consumer.position(partition) < to) {
            for (var record : consumer.poll(Duration.ofSeconds(1))) {
                if (record.offset() < to && Arrays.equals(key, record.key())) {
                    hit = record;
                }
            }
        }
        return Optional.ofNullable(hit);
    }
}
