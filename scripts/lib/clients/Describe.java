import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HexFormat;
import org.apache.kafka.common.record.internal.EndTransactionMarker;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.common.record.internal.Record;
import org.apache.kafka.common.record.internal.RecordBatch;
import org.apache.kafka.common.utils.Utils;

/** Writes expected.txt beside each segment given: what Apache's decoder reads from it. */
public final class Describe {
    private static final int MAX_HEX_BYTES = 32;

    private Describe() {}

    public static void main(String[] segments) throws IOException {
        for (String segment : segments) {
            Path path = Path.of(segment);
            StringBuilder text = new StringBuilder();
            for (RecordBatch batch : MemoryRecords.readableRecords(ByteBuffer.wrap(Files.readAllBytes(path))).batches()) {
                batch.ensureValid();
                text.append("batch magic=%d codec=%s last=%d max_timestamp=%d type=%s crc=%d size=%d\n".formatted(
                    batch.magic(), batch.compressionType().name, batch.lastOffset(), batch.maxTimestamp(),
                    batch.timestampType(), batch.checksum(), batch.sizeInBytes()));
                for (Record record : batch) text.append(batch.isControlBatch() ? marker(record) : record(record));
            }
            Files.writeString(path.resolveSibling("expected.txt"), text);
        }
    }

    private static String marker(Record record) {
        var marker = EndTransactionMarker.deserialize(record);
        return "  marker %s coordinator_epoch=%d\n".formatted(marker.controlType(), marker.coordinatorEpoch());
    }

    private static String record(Record record) {
        var headers = Arrays.stream(record.headers())
            .map(h -> bytes(h.key().getBytes(UTF_8)) + "=" + bytes(h.value())).toList();
        return "  offset=%d timestamp=%d key=%s value=%s headers=%s\n".formatted(record.offset(), record.timestamp(),
            bytes(Utils.toNullableArray(record.key())), bytes(Utils.toNullableArray(record.value())), headers);
    }

    /** Hex, or for a long string its length and hash. */
    private static String bytes(byte[] bytes) {
        if (bytes == null) return "null";
        return bytes.length <= MAX_HEX_BYTES ? HexFormat.of().formatHex(bytes) : bytes.length + "#" + Arrays.hashCode(bytes);
    }
}
