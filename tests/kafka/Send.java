import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Sends lines of KEY, tab, VALUE to a topic: an equal share with each codec in turn. */
public class Send {
    public static void main(String[] arguments) {
        List<String> lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8)).lines().toList();
        List<String> codecs = List.of("none", "gzip", "snappy", "lz4", "zstd");
        for (int turn = 0; turn < codecs.size(); turn++) {
            Map<String, Object> properties = Map.of("bootstrap.servers", arguments[0], "compression.type", codecs.get(turn));
            try (var producer = new KafkaProducer<>(properties, new StringSerializer(), new StringSerializer())) {
                int from = lines.size() * turn / codecs.size(), to = lines.size() * (turn + 1) / codecs.size();
                for (String line : lines.subList(from, to)) {
                    String[] parts = line.split("\t", 2);
                    producer.send(new ProducerRecord<>(arguments[1], parts[0], parts[1]));
                }
            }
        }
    }
}
